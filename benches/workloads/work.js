// JavaScript that calls built-ins, which call JavaScript, for three seconds or as many as given.
function mix(x) {
  let sum = 0;
  for (let i = 0; i < 20; i++) sum += Math.imul(x, i) ^ i;
  return sum;
}
const compare = (a, b) => (mix(a) % 7) - (mix(b) % 7) || a - b;
const revive = (_, value) => (typeof value === "number" ? mix(value) : value);

function round() {
  const numbers = Array.from({ length: 2000 }, (_, i) => (i * 7919) % 1009).sort(compare);
  return JSON.parse(JSON.stringify(numbers), revive).length;
}

while (process.cpuUsage().user < (process.argv[2] ?? 3) * 1e6) round();
