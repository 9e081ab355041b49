// Usage: node browser.mjs FOLDER SCREENSHOT. Uses samples/browser in headless Chromium.
import assert from 'node:assert/strict';
import {spawn} from 'node:child_process';
import {once} from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';

const [folder, screenshot] = process.argv.slice(2);
const server = http.createServer(({url}, response) => {
    const file = path.join(folder, path.basename(url));
    response.setHeader('Content-Type', url.endsWith('.mjs') ? 'text/javascript' : 'text/html');
    fs.readFile(file, (error, data) => response.writeHead(error ? 404 : 200).end(data));
}).listen(0, '127.0.0.1');
await once(server, 'listening');

// The DevTools protocol, over two pipes. Chromium's sandbox does not start as root.
const browser = spawn('chromium-headless-shell', [
    '--no-sandbox', '--disable-gpu', '--disable-background-networking', '--remote-debugging-pipe',
    '--window-size=960,660', '--user-data-dir=profile', 'about:blank',
], {stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe']});
const replies = [];
let unread = '', sessionId;
browser.stdio[4].on('data', data => {
    const messages = (unread + data).split('\0');
    unread = messages.pop();
    for (const {id, method, params, result, error} of messages.map(text => JSON.parse(text))) {
        assert.ok(!error && method !== 'Runtime.exceptionThrown', JSON.stringify(error ?? params));
        replies[id]?.(result);
    }
});
const send = (method, params) => new Promise(resolve => browser.stdio[3].write(
    `${JSON.stringify({id: replies.push(resolve) - 1, method, params, sessionId})}\0`));
const evaluate = async expression => (await send(
    'Runtime.evaluate', {expression, awaitPromise: true, returnByValue: true})).result.value;

// Waits for the status line to satisfy `holds`, counting frames and not seconds.
async function until(holds) {
    for (let frames = 0; ; frames++) {
        const status = await evaluate(`new Promise(requestAnimationFrame).then(
            () => document.getElementById('status')?.textContent)`);
        const [points, step, loss] = status?.match(/[\d.]*\d/g)?.map(Number) ?? [];
        if (holds({points, step, loss})) return console.log(status);
        assert.ok(frames < 1000, status);
    }
}

async function click(id, across = 0.5, down = 0.5) {
    const box = await evaluate(`document.getElementById('${id}').getBoundingClientRect().toJSON()`);
    const at = {x: box.x + across * box.width, y: box.y + down * box.height};
    for (const type of ['mousePressed', 'mouseReleased'])
        await send('Input.dispatchMouseEvent', {type, ...at, button: 'left', clickCount: 1});
}

const isOrangeAt = (x, y) => evaluate(`(([red, , blue]) => red > blue)(
    document.getElementById('plane').getContext('2d').getImageData(${x}, ${y}, 1, 1).data)`);

const {targetId} = await send('Target.createTarget', {url: 'about:blank'});
({sessionId} = await send('Target.attachToTarget', {targetId, flatten: true}));
await send('Runtime.enable');
await send('Page.navigate', {url: `http://127.0.0.1:${server.address().port}/index.html`});
await until(({points, loss}) => points === 200 && loss < 0.01);
fs.writeFileSync(screenshot, (await send('Page.captureScreenshot')).data, 'base64');

await click('clear');
await click('plane', 0.25);
await click('orange');
await click('plane', 0.75);
await until(({points, loss}) => points === 2 && loss < 0.01);
assert.deepEqual([await isOrangeAt(100, 220), await isOrangeAt(380, 220)], [false, true]);

sessionId = undefined;
send('Browser.close');
await once(browser, 'exit');
server.close();
console.log('browser: ok');
