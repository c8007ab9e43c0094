// A 32-bit program, with no C library.
int start(void) { return 0; }
