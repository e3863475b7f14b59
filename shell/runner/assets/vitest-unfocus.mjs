// Runs before each file is collected. Vitest would run neither a test marked .only nor its siblings, so
// the marks are taken off as the file's tasks are handed over. Version 1 does not show the file.
function unfocus(task) {
  if (task.mode === 'only') task.mode = 'run';
  if (task.containsOnly) task.containsOnly = false;
  task.tasks?.forEach(unfocus);
  return task;
}

const tasks = globalThis.__vitest_worker__?.current?.tasks;
if (tasks) {
  Object.defineProperty(tasks, 'push', { configurable: true, value: (...added) => Array.prototype.push.apply(tasks, added.map(unfocus)) });
}
