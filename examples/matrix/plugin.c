/* Multiplies two matrices of whole numbers, each a file with a row on each line.
 *
 *     muster drive matrix.so -- A.txt B.txt
 *
 * There is one job-part. A data-part is some rows of A and some columns of B. Duplicates must
 * match, and the product must pass Freivalds' check before it is printed. */
#include "numbers.h"

#include <muster/plugin.h>

#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

/* With these limits no sum passes 63 bits. */
enum { TILE = 32, MAX_SIDE = 4096, MAX_ENTRY = 10000000, CHECK_ROUNDS = 32 };

struct matrix {
    size_t rows, columns;
    int64_t *cells;
};

struct tile {
    size_t row, column, rows, columns;
};

static struct matrix a, b, product;
static char code_path[PATH_MAX];
static int64_t job_parts_given, data_parts_given;

static bool refuse(const char *what, const char *why)
{
    fprintf(stderr, "matrix: %s: %s\n", what, why);
    return false;
}

static int64_t *cell(const struct matrix *matrix, size_t row, size_t column)
{
    return &matrix->cells[row * matrix->columns + column];
}

/* Returns why it cannot, or NULL. */
static const char *add_row(struct matrix *matrix, char *line)
{
    static const char blanks[] = " \t\r\n,";
    int64_t row[MAX_SIDE];
    size_t count = 0;
    line += strncmp(line, "\xEF\xBB\xBF", 3) ? 0 : 3;
    for (const char *word = strtok(line, blanks); word; word = strtok(NULL, blanks), count++) {
        if (count == MAX_SIDE || matrix->rows == MAX_SIDE)
            return "a matrix may have at most 4096 rows and columns";
        if (!numbers_parse(word, &row[count]) || row[count] < -MAX_ENTRY || row[count] > MAX_ENTRY)
            return "entries must be whole numbers from -10000000 to 10000000, in UTF-8";
    }
    if (!count)
        return NULL;
    if (matrix->rows && count != matrix->columns)
        return "its rows differ in length";
    if (!matrix->cells && !(matrix->cells = calloc(MAX_SIDE * count, sizeof *row)))
        return strerror(errno);
    matrix->columns = count;
    memcpy(cell(matrix, matrix->rows++, 0), row, count * sizeof *row);
    return NULL;
}

static bool read_matrix(struct matrix *matrix, const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return refuse(path, strerror(errno));
    const char *why = NULL;
    char *line = NULL;
    for (size_t capacity = 0; !why && getline(&line, &capacity, file) > 0;)
        why = add_row(matrix, line);
    free(line);
    fclose(file);
    return why ? refuse(path, why) : matrix->rows || refuse(path, "it has no numbers");
}

static bool begin(int argc, char **argv)
{
    if (argc != 3)
        return refuse("usage", "muster drive matrix.so -- A.txt B.txt");
    const char *slash = strrchr(argv[0], '/');
    snprintf(code_path, sizeof code_path, "%.*stile.c", slash ? (int)(slash + 1 - argv[0]) : 0,
             argv[0]);
    if (!read_matrix(&a, argv[1]) || !read_matrix(&b, argv[2]))
        return false;
    if (a.columns != b.rows)
        return refuse(argv[2], "it must have a row for each column of the first matrix");
    product = (struct matrix){a.rows, b.columns, calloc(a.rows * b.columns, sizeof(int64_t))};
    return product.cells || refuse("the product", strerror(errno));
}

static int64_t next_job_part(void)
{
    return job_parts_given++ == 0 ? 0 : MUSTER_NO_PART;
}

static const char *code(int64_t job_part)
{
    (void)job_part;
    return code_path;
}

static int64_t next_data_part(int64_t job_part)
{
    (void)job_part;
    const size_t tiles = howmany(product.rows, TILE) * howmany(product.columns, TILE);
    return (size_t)data_parts_given < tiles ? data_parts_given++ : MUSTER_NO_PART;
}

static struct tile tile_of(int64_t data_part)
{
    const size_t across = howmany(product.columns, TILE);
    const size_t row = (size_t)data_part / across * TILE,
                 column = (size_t)data_part % across * TILE;
    return (struct tile){row, column, MIN(TILE, product.rows - row),
                         MIN(TILE, product.columns - column)};
}

static bool data(int64_t job_part, int64_t data_part, FILE *stream)
{
    (void)job_part;
    const struct tile tile = tile_of(data_part);
    fprintf(stream, "%zu %zu %zu\n", tile.rows, tile.columns, a.columns);
    for (size_t i = 0; i < tile.rows; i++)
        for (size_t k = 0; k < a.columns; k++)
            fprintf(stream, "%" PRId64 "\n", *cell(&a, tile.row + i, k));
    for (size_t j = 0; j < tile.columns; j++)
        for (size_t k = 0; k < b.rows; k++)
            fprintf(stream, "%" PRId64 "\n", *cell(&b, k, tile.column + j));
    return true;
}

static bool result(int64_t job_part, int64_t data_part, uint32_t duplicate, FILE *stream)
{
    (void)job_part;
    const struct tile tile = tile_of(data_part);
    for (size_t i = 0; i < tile.rows; i++) {
        int64_t row[TILE];
        int64_t *place = cell(&product, tile.row + i, tile.column);
        if (!numbers_read(stream, row, tile.columns))
            return refuse("a result", "it is incomplete");
        if (duplicate > 0 && memcmp(place, row, tile.columns * sizeof *row) != 0)
            return refuse("a result", "its duplicates differ");
        memcpy(place, row, tile.columns * sizeof *row);
    }
    return true;
}

/* Modulo 2^64. */
static void apply(const struct matrix *matrix, const uint64_t *vector, uint64_t *image)
{
    for (size_t i = 0; i < matrix->rows; i++) {
        image[i] = 0;
        for (size_t j = 0; j < matrix->columns; j++)
            image[i] += (uint64_t)*cell(matrix, i, j) * vector[j];
    }
}

/* A(Bv) = Pv for a random v. A wrong P passes a round with a chance of at most a half. */
static bool passes_round(void)
{
    static uint64_t vector[MAX_SIDE], inner[MAX_SIDE], expected[MAX_SIDE], found[MAX_SIDE];
    if (getrandom(vector, sizeof vector, 0) != sizeof vector)
        return refuse("getrandom", strerror(errno));
    apply(&b, vector, inner);
    apply(&a, inner, expected);
    apply(&product, vector, found);
    return memcmp(expected, found, product.rows * sizeof *found) == 0 ||
           refuse("the product", "it fails Freivalds' check");
}

static bool end(void)
{
    for (int round = 0; round < CHECK_ROUNDS; round++)
        if (!passes_round())
            return false;
    for (size_t i = 0; i < product.rows; i++)
        for (size_t j = 0; j < product.columns; j++)
            printf("%" PRId64 "%c", *cell(&product, i, j), j + 1 < product.columns ? ' ' : '\n');
    return true;
}

const struct muster_plugin muster_plugin = {.version = MUSTER_PLUGIN_VERSION,
                                            .begin = begin,
                                            .next_job_part = next_job_part,
                                            .code = code,
                                            .next_data_part = next_data_part,
                                            .data = data,
                                            .result = result,
                                            .end = end};
