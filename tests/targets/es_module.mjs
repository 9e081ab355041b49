// Uses the ES modules in the current folder, as learner.c.in uses the header.
import assert from 'node:assert/strict';
import {pathToFileURL} from 'node:url';

const {open} = await import(pathToFileURL('learner/learner.mjs'));
const printed = [];
let trouble;

function swap_columns({inputs: [x, shift], outputs: [y], attributes}) {
    if (trouble) throw trouble;
    assert.deepEqual([shift.dtype, y.shape], ['i32', x.shape]);
    y.data.forEach((_, i) => y.data[i] = x.data[i ^ 1] + shift.data[0] + attributes[0]);
}

await assert.rejects(open(), /lacks 'swap_columns'/);
const model = await open({ops: {swap_columns}, print: line => printed.push(line)});
const x = [[1, 0], [0, 1], [1, 1], [2, -1], [-1, 2]], y = Float32Array.of(2, -1, 1, 5, -4);
const hasLearned = () => Math.abs(model.predict({x: [3, 1]}).output[0] - 5) < 0.01;

model.store.set(model.store.variables.find(v => v.name.endsWith('/learning_rate')).name, 0.05);
const state = model.train.newState();
for (let step = 0; step < 400; step++) model.train({x, y}, state);
assert.ok(hasLearned());
assert.deepEqual([...state.seen], [400 * 3]);
assert.deepEqual([...model.store.get('weights')].map(Math.round), [-1, 2]);

const checkpoint = model.save();
model.store.set('weights', [0, 0]);
assert.ok(!hasLearned());
model.load(checkpoint);
assert.ok(hasLearned());

model.show({x: [1, 0]});
assert.deepEqual(printed, ['x is [[1 0]]']);
assert.deepEqual(model.positives({x: [1, -2, 0, 4]}),
                 {output: Float32Array.of(1, 4), output_shape: BigInt64Array.of(2n)});

assert.throws(() => model.train({x, y: [1]}, state), /input 'y' has 1 elements, not 5/);
assert.throws(() => model.train({x}, state), /input 'y' is missing/);
assert.throws(() => model.train({x, y}), /newState/);
assert.throws(() => model.predict({x: new Float32Array(34)}), /'rows' must be from 0 to 16, not 17/);
assert.throws(() => model.store.get('nothing'), /no variable 'nothing'/);
assert.throws(() => model.load(checkpoint.subarray(0, 20)));
trouble = new Error('from the op');
assert.throws(() => model.train({x, y}, state), {message: /swap_columns/, cause: trouble});
assert.deepEqual([[...state.seen], model.save()], [[400 * 3], checkpoint]);
model.close();
assert.throws(() => model.predict({x}), /closed/);
console.log('ES module: ok');
