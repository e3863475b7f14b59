// In CI, Bun refuses a file with an .only, and elsewhere skips its siblings. Here all its tests run.
// The getter cannot be replaced, so the functions get another prototype, and so does each that they give.
'use strict';
const bun = require('bun:test');

const { getPrototypeOf, setPrototypeOf } = Object;
const { get, has } = Reflect;
const original = getPrototypeOf(bun.test);
const isScope = (value) => typeof value === 'function' && getPrototypeOf(value) === original;
const unfocus = (value) => (isScope(value) ? setPrototypeOf(value, unfocused) : value);

const unfocused = new Proxy({}, {
  has: (_, key) => has(original, key),
  get(_, key, scope) {
    if (key === 'only') return scope;
    const value = get(original, key, scope);
    if (typeof value !== 'function' || isScope(value) || !/^(each|for|extend|if|\w+If)$/.test(String(key))) return unfocus(value);
    return (...args) => unfocus(value.apply(scope, args));
  },
});

if (has(original, 'only')) [bun.test, bun.it, bun.describe].forEach(unfocus);
