const ARRAYS = {
    bool: Uint8Array, i8: Int8Array, i16: Int16Array, i32: Int32Array, i64: BigInt64Array,
    u8: Uint8Array, u16: Uint16Array, u32: Uint32Array, u64: BigUint64Array,
    f16: Uint16Array, bf16: Uint16Array, f32: Float32Array, f64: Float64Array,
};

// As sizes divide: toward minus infinity, and by at least 1.
const div = (a, b) => Math.floor(a / Math.max(b, 1));
const mod = (a, b) => a - div(a, b) * Math.max(b, 1);
const product = numbers => Array.from(numbers).reduce((total, n) => total * Number(n), 1);

function asArray(values, dtype, what) {
    const Type = ARRAYS[dtype];
    if (values instanceof Type) return values;
    if (values === undefined || values === null) throw new TypeError(`${what} is missing`);
    if (dtype.endsWith('f16')) throw new TypeError(`${what} must be ${dtype} bits in a Uint16Array`);
    const flat = typeof values === 'object' ? Array.from(values).flat(Infinity) : [values];
    return Type.from(flat, dtype === 'i64' || dtype === 'u64' ? BigInt : Number);
}

function requireCount(array, count, what) {
    if (array.length !== count)
        throw new RangeError(`${what} has ${array.length} elements, not ${count}`);
    return array;
}

// The module's memory. A view of it lasts only until the next allocation, which may move it.
class Heap {
    view(dtype, address, count) {
        return new ARRAYS[dtype](this.exports.memory.buffer, address >>> 0, count);
    }

    text(address) {
        const rest = this.view('u8', address);
        return new TextDecoder().decode(rest.subarray(0, rest.indexOf(0)));
    }

    // Calls `work` with a function that allocates, and frees all that afterwards.
    borrow(work) {
        const blocks = [];
        const allocate = (dtype, count, values) => {
            const address = this.exports.malloc(count * ARRAYS[dtype].BYTES_PER_ELEMENT + 1);
            if (!address) throw new RangeError('out of memory');
            blocks.push(address);
            if (values) this.view(dtype, address, count).set(values);
            return address;
        };
        try {
            return work(allocate);
        } finally {
            blocks.forEach(address => this.exports.free(address));
        }
    }

    // An array of kt_buffer.
    buffers(count, address) {
        return Array.from({length: count}, (_, i) => {
            const [code, rank, sizes, data] = this.view('u32', address + 16 * i, 4);
            const dtype = MODEL.dtypes[code], shape = Array.from(this.view('i64', sizes, rank), Number);
            return {dtype, shape, data: this.view(dtype, data, product(shape))};
        });
    }
}

// The runtime asks the system only to print.
function systemCalls(heap, print) {
    const NOT_SUPPORTED = 52, decoder = new TextDecoder();
    let pending = '';
    function write(descriptor, pieces, count, written) {
        let total = 0;
        for (let i = 0; i < count; i++) {
            const [address, bytes] = heap.view('u32', pieces + 8 * i, 2);
            pending += decoder.decode(heap.view('u8', address, bytes), {stream: true});
            total += bytes;
        }
        heap.view('u32', written, 1)[0] = total;
        const lines = pending.split('\n');
        pending = lines.pop();
        lines.forEach(line => print(line));
        return 0;
    }
    return new Proxy({}, {get: (_, name) => name === 'fd_write' ? write : () => NOT_SUPPORTED});
}

// An exception must not pass through compiled code, which has to undo the call's writes.
function customOps(heap, ops, onError) {
    return new Proxy({}, {get(_, name) {
        if (typeof ops[name] !== 'function') throw new TypeError(`options.ops lacks '${name}'`);
        return address => {
            const call = heap.view('u32', address, 6);
            try {
                ops[name]({inputs: heap.buffers(call[0], call[1]),
                           outputs: heap.buffers(call[2], call[3]),
                           attributes: Array.from(heap.view('i64', call[5], call[4]), Number)});
                return 0;
            } catch (error) {
                onError(error);
                return 1;
            }
        };
    }});
}

async function compiled(source) {
    if (source instanceof WebAssembly.Module) return source;
    if (typeof source !== 'string' && !(source instanceof URL)) return WebAssembly.compile(source);
    if (source.protocol === 'file:' && globalThis.process?.versions?.node) {
        const files = 'node:fs/promises'; // in a variable, so that bundlers leave it alone
        return WebAssembly.compile(await (await import(files)).readFile(source));
    }
    const response = await fetch(source);
    if (!response.ok) throw new Error(`cannot fetch ${source}: status ${response.status}`);
    return WebAssembly.compile(await response.arrayBuffer());
}

// A size that is not given comes from the length of an input.
function sizesOf(signature, given, inputs) {
    return signature.sizes.map(({name, most, infer}) => {
        const size = Number(given[name] ?? (infer && Math.ceil(infer(inputs))));
        if (!Number.isInteger(size) || size < 0 || size > most)
            throw new RangeError(`size '${name}' must be from 0 to ${most}, not ${size}`);
        return size;
    });
}

class Instance {
    constructor(heap, seed) {
        const OPTIONS_BYTES = 48, SEED_AT = 16, ERROR_AT = 44; // in a kt_open_options
        this.heap = heap;
        heap.borrow(allocate => {
            const reason = allocate('u32', 1);
            const address = allocate('u8', OPTIONS_BYTES, new Uint8Array(OPTIONS_BYTES));
            heap.view('u32', address, 1)[0] = OPTIONS_BYTES;
            heap.view('u64', address + SEED_AT, 1)[0] = BigInt(seed);
            heap.view('u32', address + ERROR_AT, 1)[0] = reason;
            this.handle = this.exported('open')(address);
            if (!this.handle) throw new Error(heap.text(heap.view('u32', reason, 1)[0]));
        });
    }

    exported(suffix) {
        return this.heap.exports[`${MODEL.name}_${suffix}`];
    }

    invoke(suffix, ...parameters) {
        if (!this.handle) throw new Error('the model is closed');
        this.cause = undefined;
        const status = this.exported(suffix)(this.handle, ...parameters);
        if (!status) return;
        const message = this.heap.text(this.exported('error')(this.handle));
        throw Object.assign(new Error(message, {cause: this.cause}), {status});
    }

    call(signature, given = {}, state = {}) {
        const {heap} = this, {inputs, outputs, states} = signature;
        const arrays = inputs.map(x => asArray(given[x.name], x.dtype, `input '${x.name}'`));
        const sizes = sizesOf(signature, given, arrays);
        inputs.forEach((x, i) => requireCount(arrays[i], x.count(sizes), `input '${x.name}'`));
        for (const x of states)
            if (!(state[x.name] instanceof ARRAYS[x.dtype] && state[x.name].length === x.count()))
                throw new TypeError(`the state of ${signature.name} must come from its newState()`);

        return heap.borrow(allocate => {
            const from = inputs.map((x, i) => allocate(x.dtype, arrays[i].length, arrays[i]));
            const to = outputs.map(y => allocate(y.dtype, y.count(sizes)));
            const kept = allocate('u8', signature.stateBytes);
            const stateView = x => heap.view(x.dtype, kept + x.offset, x.count());
            states.forEach(x => stateView(x).set(state[x.name]));
            this.invoke(signature.name, ...sizes.map(BigInt), ...from, ...to, kept);
            states.forEach(x => state[x.name].set(stateView(x)));

            const results = Object.fromEntries(outputs.map(
                (y, i) => [y.name, heap.view(y.dtype, to[i], y.count(sizes)).slice()]));
            for (const {name, shapeOf} of outputs)
                if (shapeOf) results[shapeOf] = results[shapeOf].subarray(0, product(results[name]));
            return results;
        });
    }

    // Copies a variable out, or in if there are values.
    transfer(suffix, name, ...values) {
        const variable = MODEL.variables.find(each => each.name === name);
        if (!variable) throw new RangeError(`there is no variable '${name}'`);
        const {dtype, shape} = variable, count = product(shape), what = `variable '${name}'`;
        const [array] = values.map(given => requireCount(asArray(given, dtype, what), count, what));
        const text = new TextEncoder().encode(`${name}\0`);
        return this.heap.borrow(allocate => {
            const data = allocate(dtype, count, array), code = MODEL.dtypes.indexOf(dtype);
            this.invoke(suffix, allocate('u8', text.length, text), code, data, count);
            return array ? undefined : this.heap.view(dtype, data, count).slice();
        });
    }

    save() {
        return this.heap.borrow(allocate => {
            const size = allocate('u32', 1);
            this.invoke(MODEL.save, 0, 0, size);
            const [bytes] = this.heap.view('u32', size, 1), data = allocate('u8', bytes);
            this.invoke(MODEL.save, data, bytes, 0);
            return this.heap.view('u8', data, bytes).slice();
        });
    }

    load(checkpoint) {
        const bytes = new Uint8Array(checkpoint);
        this.heap.borrow(
            allocate => this.invoke(MODEL.load, allocate('u8', bytes.length, bytes), bytes.length));
    }

    close() {
        this.exported('close')(this.handle);
        this.handle = 0;
    }
}

export async function open({wasm = MODEL.url(), seed = 0, ops = {}, print = console.log} = {}) {
    const heap = new Heap();
    const imports = {wasi_snapshot_preview1: systemCalls(heap, print),
                     env: customOps(heap, ops, error => instance.cause = error)};
    heap.exports = (await WebAssembly.instantiate(await compiled(wasm), imports)).exports;
    heap.exports._initialize();
    const instance = new Instance(heap, seed);

    const model = {
        store: {
            variables: MODEL.variables,
            get: name => instance.transfer(MODEL.get, name),
            set: (name, values) => instance.transfer(MODEL.set, name, values),
        },
        save: () => instance.save(),
        load: checkpoint => instance.load(checkpoint),
        close: () => instance.close(),
    };
    for (const signature of MODEL.functions) {
        const call = model[signature.name] = (given, state) => instance.call(signature, given, state);
        if (signature.states.length)
            call.newState = () => Object.fromEntries(
                signature.states.map(x => [x.name, new ARRAYS[x.dtype](x.count())]));
    }
    return model;
}
