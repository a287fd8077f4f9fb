// Preloaded into a process to note its peak resident memory, in KiB. Linux counts a parent's memory in maxRSS.
const fs = require('node:fs');

process.on('exit', () => {
  const status = fs.existsSync('/proc/self/status') ? fs.readFileSync('/proc/self/status', 'utf8') : '';
  fs.writeFileSync(
    process.env.PEAK_MEMORY_FILE,
    /VmHWM:\s*(\d+)/.exec(status)?.[1] ?? `${process.resourceUsage().maxRSS}`,
  );
});
