/* Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw. */
#include "runtime/for_compiler.h"

uint64_t kt_rt_philox(uint64_t index, uint64_t stream, uint64_t key) {
    uint32_t words[4] = {(uint32_t)index, (uint32_t)(index >> 32), (uint32_t)stream,
                         (uint32_t)(stream >> 32)};
    uint32_t keys[2] = {(uint32_t)key, (uint32_t)(key >> 32)};
    for (int round = 0; round < 10; round++) {
        uint64_t first = (uint64_t)0xd2511f53 * words[0];
        uint64_t second = (uint64_t)0xcd9e8d57 * words[2];
        words[0] = (uint32_t)(second >> 32) ^ words[1] ^ keys[0];
        words[1] = (uint32_t)second;
        words[2] = (uint32_t)(first >> 32) ^ words[3] ^ keys[1];
        words[3] = (uint32_t)first;
        keys[0] += 0x9e3779b9;
        keys[1] += 0xbb67ae85;
    }
    return words[0] | (uint64_t)words[1] << 32;
}
