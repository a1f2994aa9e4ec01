#include <stdio.h>
#include <stdlib.h>

/* Writes a row-major matrix as dump/NAME_CALL.npy. Settings and data count as call 1. */
void dump(const char *name, int call, const double *values, int rows, int columns) {
    char path[200], header[118];
    snprintf(path, sizeof path, "dump/%s_%d.npy", name, call);
    snprintf(header, sizeof header, "{'descr': '<f8', 'fortran_order': False, 'shape': (%d, %d)}", rows, columns);
    FILE *file = fopen(path, "wb");
    if (!file) { perror(path); exit(1); }
    fprintf(file, "\x93NUMPY\1%cv%c%-117s\n", 0, 0, header);
    fwrite(values, sizeof *values, (size_t)rows * columns, file);
    fclose(file);
}
