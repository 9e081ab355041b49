#include "frontend/ops/einsum_order.h"

#include <math.h>
#include <string.h>

#include "keratin/base.h"

/* The labels that at least two of the operands have, and at least three. */
typedef struct {
    label_set twice, thrice;
} sharing;

typedef struct {
    size_t first, second;
    double cost;
} pairing;

static sharing sharing_of(const label_set *operands, size_t count) {
    sharing shared = {0};
    label_set once = 0;
    for (size_t i = 0; i < count; i++) {
        shared.thrice |= shared.twice & operands[i];
        shared.twice |= once & operands[i];
        once |= operands[i];
    }
    return shared;
}

/* The labels of a and b that the result or a third operand needs. */
static label_set kept_labels(const einsum_problem *p, sharing shared, label_set a, label_set b) {
    return (a | b) & (p->result | shared.thrice | (shared.twice & (a ^ b)));
}

static double elements(const einsum_problem *p, label_set labels) {
    double count = 1;
    for (; labels; labels &= labels - 1)
        count *= p->sizes[__builtin_ctzll(labels)];
    return count;
}

/* 7 operands have 56,700 orders, and 8 have 28 times as many. */
enum { MOST_SEARCHED = 7 };

/* The pair with which the order of the fewest multiplications begins. */
static pairing search_orders(const einsum_problem *p, const label_set *operands, size_t count) {
    if (count == 1) return (pairing){0};
    sharing shared = sharing_of(operands, count);
    pairing best = {0, 1, INFINITY};
    for (size_t j = 1; j < count; j++) {
        for (size_t i = 0; i < j; i++) {
            label_set kept = kept_labels(p, shared, operands[i], operands[j]), rest[MOST_SEARCHED];
            double cost = elements(p, operands[i] | operands[j]);
            if (cost >= best.cost || __builtin_popcountll(kept) > KT_MAX_RANK) continue;
            memcpy(rest, operands, count * sizeof *rest);
            rest[i] = kept;
            rest[j] = rest[count - 1];
            cost += search_orders(p, rest, count - 1).cost;
            if (cost < best.cost) best = (pairing){i, j, cost};
        }
    }
    return best;
}

/* Of the pairs that share a label, the one whose product frees the most memory. */
static pairing greedy_pair(const einsum_problem *p, const label_set *operands, size_t count) {
    sharing shared = sharing_of(operands, count);
    pairing best = {0, 1, INFINITY};
    for (size_t j = 1; j < count; j++) {
        for (size_t i = 0; i < j; i++) {
            label_set a = operands[i], b = operands[j], kept = kept_labels(p, shared, a, b);
            if ((shared.twice && !(a & b)) || __builtin_popcountll(kept) > KT_MAX_RANK) continue;
            double growth = elements(p, kept) - elements(p, a) - elements(p, b);
            if (growth < best.cost) best = (pairing){i, j, growth};
        }
    }
    return best;
}

label_set einsum_shared_labels(const label_set *operands, size_t count) {
    return sharing_of(operands, count).twice;
}

einsum_pair einsum_next_pair(const einsum_problem *p, const label_set *operands, size_t count) {
    pairing best = (count > MOST_SEARCHED ? greedy_pair : search_orders)(p, operands, count);
    label_set a = operands[best.first], b = operands[best.second];
    return (einsum_pair){best.first, best.second,
                         kept_labels(p, sharing_of(operands, count), a, b)};
}
