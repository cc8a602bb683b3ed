// Preloading this shows the least that any layer adds to the start of a process.
