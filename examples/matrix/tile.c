/* The code of the matrix example's one job-part. It reads ROWS COLUMNS DEPTH, that many rows of
 * the first matrix and columns of the second, and writes their products. All are 64-bit integers,
 * as text, so that nodes of any architecture agree. */
#include "numbers.h"

enum { TILE_MAX_NUMBERS = 1 << 24 };

int main(void)
{
    int64_t shape[3];
    if (!numbers_read(stdin, shape, 3))
        return EXIT_FAILURE;
    for (size_t i = 0; i < 3; i++)
        if (shape[i] < 1 || shape[i] > TILE_MAX_NUMBERS)
            return EXIT_FAILURE;
    const size_t rows = (size_t)shape[0], columns = (size_t)shape[1], depth = (size_t)shape[2];
    int64_t *lines = calloc((rows + columns) * depth, sizeof *lines);
    const bool read = lines && numbers_read(stdin, lines, (rows + columns) * depth);
    for (size_t i = 0; read && i < rows; i++) {
        for (size_t j = 0; j < columns; j++) {
            int64_t sum = 0;
            for (size_t k = 0; k < depth; k++)
                sum += lines[i * depth + k] * lines[(rows + j) * depth + k];
            printf("%" PRId64 "\n", sum);
        }
    }
    free(lines);
    return read ? EXIT_SUCCESS : EXIT_FAILURE;
}
