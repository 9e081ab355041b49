// Usage: node wasm32.mjs PROGRAM. Runs the program anew for each newline on the socket.
import fs from 'node:fs';

const SOCKET = 0;
let memory;

// Whether fs.readSync or fs.writeSync got through all the bytes.
function transfer(move, bytes) {
    for (let done = 0, moved; done < bytes.length; done += moved)
        if (!(moved = move(SOCKET, bytes, done, bytes.length - done))) return false;
    return true;
}

const bytesAt = (address, count) => new Uint8Array(memory.buffer, address >>> 0, count);
const fuzzer = {
    receive: (address, count) => transfer(fs.readSync, bytesAt(address, count)),
    send: (address, count) => transfer(fs.writeSync, bytesAt(address, count)),
};

// What graphs print is not compared, so every call to the system fails.
const BAD_DESCRIPTOR = 8;
const system = new Proxy({}, {get: () => () => BAD_DESCRIPTOR});

while (transfer(fs.readSync, new Uint8Array(1))) {
    const {instance} = await WebAssembly.instantiate(
        fs.readFileSync(process.argv[2]), {fuzzer, wasi_snapshot_preview1: system});
    memory = instance.exports.memory;
    instance.exports._start();
}
