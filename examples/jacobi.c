/* Laplace's equation on a square, by Jacobi's method. Each member has a strip of rows, and swaps
 * its edges with its neighbours at every step. The answer is checked against the exact solution. */
#include <muster/message.h>
#include <muster/search.h>

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ABOVE, BELOW, TIMEOUT_MS = 60000, CHECK_EVERY = 50, MAX_SIZE = 4096 };

struct strip {
    muster_group *group;
    size_t width;       /* with the boundary */
    size_t first, rows; /* its own; a halo lies on either side */
    double *old, *fresh;
    muster_port *from[2]; /* NULL at the square's edge */
    struct muster_address to[2];
};

static void insist(bool succeeded)
{
    if (succeeded)
        return;
    fprintf(stderr, "%s\n", muster_error());
    exit(1);
}

/* It is harmonic on the grid too, so the iteration converges to exactly this. */
static double solution(const struct strip *strip, size_t row, size_t column)
{
    const double x = (double)column, y = (double)(strip->first + row - 1);
    return (x * x - y * y + x * y) / (double)(strip->width * strip->width);
}

static double *edge(const struct strip *strip, int side)
{
    return strip->old + (side == ABOVE ? 1 : strip->rows) * strip->width;
}

static double *halo(const struct strip *strip, int side)
{
    return strip->old + (side == ABOVE ? 0 : strip->rows + 1) * strip->width;
}

static void relax(const struct strip *strip, size_t first_row, size_t last_row)
{
    const size_t width = strip->width;
    const double *old = strip->old;
    for (size_t row = first_row; row <= last_row; row++)
        for (size_t at = row * width + 1; at < (row + 1) * width - 1; at++)
            strip->fresh[at] = (old[at - width] + old[at + width] + old[at - 1] + old[at + 1]) / 4;
}

/* One call swaps both rows of a border. Even members call first and odd ones answer first. */
static void step_synchronously(const struct strip *strip)
{
    const size_t bytes = strip->width * sizeof(double);
    for (uint32_t turn = 0; turn < 2; turn++) {
        const int side = (muster_member(strip->group) + turn) % 2 ? ABOVE : BELOW;
        struct muster_region out = {edge(strip, side), bytes, MUSTER_READ, 0};
        struct muster_region in = {halo(strip, side), bytes, MUSTER_WRITE, 0};
        struct muster_message message;
        if (strip->from[side] && side == BELOW)
            insist(!muster_send(strip->group, strip->to[side], (struct muster_region[]){out, in}, 2,
                                TIMEOUT_MS));
        else if (strip->from[side])
            insist(!muster_receive(strip->from[side], &message, &in, 1, TIMEOUT_MS) &&
                   !muster_reply(&message, &out, 1, TIMEOUT_MS));
    }
    relax(strip, 1, strip->rows);
}

/* The inner rows need no halo, so they are computed while the edges travel. */
static void step_without_waiting(const struct strip *strip)
{
    void *out[2], *in[2];
    size_t bytes[2];
    muster_request *requests[4];
    size_t count = 0;
    for (int side = ABOVE; side <= BELOW; side++) {
        if (!strip->from[side])
            continue;
        out[side] = edge(strip, side);
        in[side] = halo(strip, side);
        bytes[side] = strip->width * sizeof(double);
        requests[count++] = muster_expect(strip->from[side], &in[side], &bytes[side], TIMEOUT_MS);
        requests[count++] =
            muster_post(strip->group, strip->to[side], &out[side], bytes[side], TIMEOUT_MS);
    }
    relax(strip, 2, strip->rows - 1);
    for (size_t i = 0; i < count; i++)
        insist(!muster_collect(requests[i]));
    relax(strip, 1, 1);
    relax(strip, strip->rows, strip->rows);
}

static void meet_neighbours(struct strip *strip)
{
    const uint32_t self = muster_member(strip->group);
    const bool has[] = {self > 0, self + 1 < muster_members(strip->group)};
    char name[32];
    for (int side = ABOVE; side <= BELOW; side++) {
        snprintf(name, sizeof name, "%u/%d", self, side);
        strip->from[side] = has[side] ? muster_port_open(strip->group, name) : NULL;
        insist(strip->from[side] || !has[side]);
    }
    for (int side = ABOVE; side <= BELOW; side++) {
        snprintf(name, sizeof name, "%u/%d", side == ABOVE ? self - 1 : self + 1, !side);
        insist(!has[side] || !muster_find(strip->group, name, &strip->to[side], 1, TIMEOUT_MS));
    }
}

static struct strip lay_out(muster_group *group, size_t size)
{
    const size_t self = muster_member(group), members = muster_members(group);
    struct strip strip = {.group = group, .width = size + 2, .first = 1 + size * self / members};
    strip.rows = 1 + size * (self + 1) / members - strip.first;
    strip.old = calloc((strip.rows + 2) * strip.width, sizeof(double));
    strip.fresh = calloc((strip.rows + 2) * strip.width, sizeof(double));
    if (!strip.old || !strip.fresh)
        abort();
    for (size_t row = 0; row < strip.rows + 2; row++)
        for (size_t column = 0; column < strip.width; column++)
            if ((strip.first + row - 1) % (size + 1) == 0 || column % (size + 1) == 0)
                strip.old[row * strip.width + column] = strip.fresh[row * strip.width + column] =
                    solution(&strip, row, column);
    meet_neighbours(&strip);
    return strip;
}

/* The largest distance of any member's points from the last step's, or from the solution. */
static double distance(const struct strip *strip, bool from_solution)
{
    double most = 0;
    for (size_t at = strip->width; at < (strip->rows + 1) * strip->width; at++) {
        const double other = from_solution ? solution(strip, at / strip->width, at % strip->width)
                                           : strip->fresh[at];
        most = fmax(most, fabs(strip->old[at] - other));
    }
    insist(!muster_reduce(strip->group, &muster_max_double, &most, TIMEOUT_MS));
    return most;
}

static int solve(muster_group *group, size_t size, bool waits)
{
    struct strip strip = lay_out(group, size);
    /* The error is about size * size / 5 times the change in a step. */
    const double tolerance = 1e-6, settled = tolerance / (double)(strip.width * strip.width);
    long steps = 0;
    do {
        (waits ? step_synchronously : step_without_waiting)(&strip);
        double *newest = strip.fresh;
        strip.fresh = strip.old;
        strip.old = newest;
    } while (++steps % CHECK_EVERY || distance(&strip, false) > settled);
    const double error = distance(&strip, true);
    if (muster_member(group) == 0)
        printf("steps %ld error %.6e\n", steps, error);
    free(strip.old);
    free(strip.fresh);
    return error > tolerance;
}

int main(int argc, char **argv)
{
    muster_group *group = muster_group_open(&argc, argv, 2);
    insist(group);
    char *rest = "";
    const long size = argc == 3 ? strtol(argv[2], &rest, 10) : 0;
    const bool waits = argc == 3 && strcmp(argv[1], "sync") == 0;
    const bool helps = argc == 2 && strcmp(argv[1], "--help") == 0;
    int status = helps || muster_member(group) ? 0 : 2;
    if (size >= muster_members(group) && size <= MAX_SIZE && !*rest &&
        (waits || strcmp(argv[1], "no-wait") == 0))
        status = solve(group, (size_t)size, waits);
    else if (muster_member(group) == 0)
        fprintf(helps ? stdout : stderr,
                "Usage: %s sync|no-wait SIZE [OPTION]..., SIZE from the number of members to %d\n%s"
                "Example: %s no-wait 100 --members 4\n",
                *argv, MAX_SIZE, muster_group_usage(), *argv);
    muster_group_close(group);
    return status;
}
