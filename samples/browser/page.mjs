// Trains the network a few steps a frame, and draws it. Coordinates run from -RANGE to RANGE.
import {open} from './net.mjs';

const RANGE = 2, GRID = 64, MOST_POINTS = 4096, STEPS_A_FRAME = 5, SHOWN_FRAMES = 600;
const COLORS = [[37, 99, 235], [234, 120, 12]];
const element = id => document.getElementById(id);
const coordinate = fraction => (2 * fraction - 1) * RANGE;

const net = await open().catch(error => {
    element('status').textContent = error.message;
    throw error;
});
const untrained = net.save();
let points, labels, losses, steps;

function forget() {
    net.load(untrained);
    losses = [];
    steps = 0;
}

function clear() {
    points = [];
    labels = [];
    forget();
}

function addSpirals() {
    clear();
    for (let i = 0; i < 200; i++) {
        const label = i % 2, along = (i + 16) / 216, angle = 3 * Math.PI * along + Math.PI * label;
        points.push([Math.cos(angle), Math.sin(angle)].map(x => 0.9 * RANGE * along * x));
        labels.push(label);
    }
}

// The boundary is a small image of the probabilities, which the browser stretches.
const cells = new OffscreenCanvas(GRID, GRID), image = new ImageData(GRID, GRID);
const grid = new Float32Array(2 * GRID * GRID);
for (let i = 0; i < GRID * GRID; i++)
    grid.set([i % GRID, Math.floor(i / GRID)].map(cell => coordinate((cell + 0.5) / GRID)), 2 * i);

function drawPlane() {
    const {output: chances} = net.predict({points: grid});
    for (let i = 0; i < GRID * GRID; i++) {
        const lead = chances[2 * i + 1] - chances[2 * i];
        image.data.set([...COLORS[Number(lead > 0)], 100 * Math.abs(lead)], 4 * i);
    }
    cells.getContext('2d').putImageData(image, 0, 0);

    const {width} = element('plane'), pen = element('plane').getContext('2d');
    pen.clearRect(0, 0, width, width);
    pen.drawImage(cells, 0, 0, width, width);
    pen.strokeStyle = 'white';
    points.forEach((point, i) => {
        pen.beginPath();
        pen.arc(...point.map(x => (x / RANGE + 1) * width / 2), 4.5, 0, 2 * Math.PI);
        pen.fillStyle = `rgb(${COLORS[labels[i]]})`;
        pen.fill();
        pen.stroke();
    });
}

// On a logarithmic scale.
function drawLosses() {
    const {width, height} = element('losses'), pen = element('losses').getContext('2d');
    const row = loss => Math.min((0.5 - Math.log10(loss)) / 5, 0.99) * height;
    pen.clearRect(0, 0, width, height);
    pen.font = '12px system-ui, sans-serif';
    for (const mark of [1, 0.1, 0.01, 0.001, 0.0001]) {
        pen.fillStyle = '#e3e7ed';
        pen.fillRect(0, row(mark), width, 1);
        pen.fillStyle = '#5b6675';
        pen.fillText(mark, 4, row(mark) - 3);
    }
    pen.beginPath();
    losses.forEach((loss, i) => pen.lineTo(i / Math.max(losses.length - 1, 60) * width, row(loss)));
    pen.lineWidth = 2;
    pen.stroke();
}

function train() {
    const batch = {points: Float32Array.from(points.flat()), labels: Int32Array.from(labels)};
    let loss;
    for (let i = 0; i < STEPS_A_FRAME; i++, steps++) [loss] = net.train(batch).output;
    losses = [...losses.slice(1 - SHOWN_FRAMES), loss];
    return `${points.length} points, step ${steps}, loss ${loss.toFixed(4)}`;
}

function frame() {
    element('status').textContent = points.length ? train() : 'There are no points yet.';
    drawPlane();
    drawLosses();
    requestAnimationFrame(frame);
}

element('plane').onclick = ({offsetX, offsetY, target}) => {
    if (points.length === MOST_POINTS) return;
    points.push([offsetX / target.clientWidth, offsetY / target.clientHeight].map(coordinate));
    labels.push(Number(element('orange').checked));
};
element('forget').onclick = forget;
element('clear').onclick = clear;
element('spirals').onclick = addSpirals;
addSpirals();
frame();
