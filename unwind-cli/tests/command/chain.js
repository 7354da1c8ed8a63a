// main > round > parseAll > (JSON.parse, in C++) > revive > leaf, and round > sortAll > compare > leaf.
function leaf(x) {
  let sum = 0;
  for (let i = 0; i < 20; i++) sum += Math.imul(x, i) ^ i;
  return sum;
}
function compare(a, b) { return leaf(a) % 7 - leaf(b) % 7 || a - b; }
function revive(key, value) { return typeof value === 'number' ? leaf(value) : value; }
function sortAll(count) {
  const values = [];
  for (let i = 0; i < count; i++) values.push(i * 7919 % 1009);
  return values.sort(compare);
}
function parseAll(text) { return JSON.parse(text, revive); }
function round() { return parseAll(JSON.stringify(sortAll(2000))).length; }
function main() { while (process.cpuUsage().user < 1e6) round(); }
main();
