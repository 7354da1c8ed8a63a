// Calls the WebAssembly of module.c.
const bytes = require('fs').readFileSync('module.wasm');
const { outer } = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
for (let x = 1; process.cpuUsage().user < 1e6; ) x = outer(x);
