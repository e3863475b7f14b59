// How every JavaScript adapter talks to the host: events, progress and listings.
// Tests may share this process and patch anything, so all that is needed later is taken now.
'use strict';
const { openSync, writeSync, ftruncateSync, readFileSync, existsSync, fstatSync } = require('fs');
const { relative, resolve } = require('path');
const { stringify } = JSON;
const { bigint: clock } = process.hrtime;
const env = { ...process.env };

const descriptors = new Map();
function descriptor(path) {
  if (!descriptors.has(path)) descriptors.set(path, openSync(path, 'a'));
  return descriptors.get(path);
}
const report = (name) => descriptor(`${env.SHARDGATE_OUT}/${name}`);
const progress = (line) => writeSync(descriptor(env.SHARDGATE_PROGRESS), `${line}\n`);

const local = (path) => relative(env.SHARDGATE_ROOT, path);
const absolute = (file) => resolve(env.SHARDGATE_ROOT, file);
const files = env.SHARDGATE_MODE === 'list' ? [] : readFileSync(env.SHARDGATE_FILES, 'utf8').split('\n').filter(Boolean);
const turns = new Map(files.map((file, index) => [absolute(file), index]));

/** Drops the stack frames of libraries and of Node, and then the middle. */
function shorten(message) {
  const half = 2000;
  const text = String(message).replace(/\n +at [^\n]*(\/node_modules\/|node:)[^\n]*:\d+\)?(?=\n|$)/g, '');
  return text.length > 2 * half ? `${text.slice(0, half)}\n[…]\n${text.slice(-half)}` : text;
}

const failed = new Set();
function write(name, event) {
  writeSync(report(name), `${stringify({ ...event, message: event.message && shorten(event.message) })}\n`);
}

function emit(event) {
  write('events', event);
  if (event.event === 'start') progress(`start ${event.file}`);
  if (event.file && (event.event === 'fault' || event.status === 'failed') && !failed.has(event.file)) {
    failed.add(event.file);
    progress(`fail ${event.file}`);
  }
}

/** Keeps the items whose path was asked for, in the order asked, and says how often each file will run. */
function select(items, pathOf) {
  const chosen = items.filter((item) => turns.has(pathOf(item)));
  for (const item of chosen) emit({ event: 'plan', file: local(pathOf(item)), runs: 1 });
  return inOrder(chosen, pathOf);
}
const inOrder = (items, pathOf) => [...items].sort((a, b) => turns.get(pathOf(a)) - turns.get(pathOf(b)));

function list(paths) {
  writeSync(report('list'), paths.map((path) => `${local(path)}\0`).join(''));
}

/** Lists what the changed files reach. One that reaches nothing may be read in a way that imports do not show. */
async function listRelated(reachedBy) {
  const reached = new Set();
  for (const file of files) {
    const paths = await reachedBy(absolute(file));
    if (paths.length === 0) return writeSync(report('related'), file);
    for (const path of paths) reached.add(path);
  }
  return list([...reached]);
}

module.exports = {
  mode: env.SHARDGATE_MODE,
  files, local, absolute, progress, emit, select, inOrder, list, listRelated,
  wants: (path) => turns.has(path),
  failing: (file) => failed.has(file),
  mustYield: () => existsSync(env.SHARDGATE_YIELD),
  seconds: () => Number(clock()) / 1e9,
  testName: (project, titles) => (project ? `[${project}] ` : '') + titles.join(' > '),
  version(text) {
    if (fstatSync(descriptor(env.SHARDGATE_PROGRESS)).size === 0) progress(`version ${text}`);
  },
  /** Writes a report that holds one text, unless an earlier load of ours has. */
  note(name, text) {
    if (fstatSync(report(name)).size === 0) writeSync(report(name), text || '.');
  },
  // Drafts are what is known of the running file. They count only if the process dies in it.
  draft: (event) => write('events-draft', event),
  dropDrafts: () => ftruncateSync(report('events-draft')),
  // When the host ends a run, a worker may die just before we do. Waiting this long before we call
  // that a crash keeps the blame off its file.
  crashGraceMs: 300,
};
