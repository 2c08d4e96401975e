#include "client/output/printer.h"

#include "base/deque.h"
#include "base/file.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    QUEUE_BYTES = 2 << 20,
    ITEM_BYTES = 2048,
    /* Spooled output counts for little, so that slots go on while one large output is printed. */
    SPOOLED_BYTES = 128 << 10,
    FLUSH_ITEMS = 256, /* a program gets so many results in one write */
    STOP_WAIT_MS = 100,
};

struct item {
    Wire__Piece *piece;
    uint64_t total;
    char *text;
    bool is_status;
    bool written;
    size_t bytes;
};

struct printer {
    struct thread thread;
    struct presenter *presenter;
    struct printer_hooks hooks;
    /* The loop's own. */
    size_t queued_bytes;
    bool told_failure;
    /* The thread's own; the loop reads the error once an item comes back unwritten. */
    struct deque unflushed; /* items that the presenter may still hold */
    bool status_drawn;
    bool failed;
    bool reader_gone;
    struct error error;
    /* Under the lock. */
    struct deque waiting;
    struct deque finished;
    bool stopping;
};

static void item_free(void *pointer)
{
    struct item *item = pointer;
    proto_free(item->piece);
    free(item->text);
    free(item);
}

static void write_text(const char *text)
{
    file_write_all(STDERR_FILENO, text, strlen(text));
}

static void draw_status(struct printer *printer, const char *line)
{
    /* It would overwrite the start of a task's last line. */
    if (printer->presenter->mid_line || (!*line && !printer->status_drawn))
        return;
    char *drawing = alloc_format("\r%s\033[K", line);
    write_text(drawing);
    free(drawing);
    printer->status_drawn = *line;
}

static void write_item(struct printer *printer, struct item *item)
{
    draw_status(printer, item->is_status ? item->text : "");
    if (item->piece && !printer->failed) {
        item->written =
            presenter_write(printer->presenter, item->piece, item->total, &printer->error);
        printer->failed = !item->written;
        printer->reader_gone = printer->presenter->reader_gone;
    } else if (item->text && !item->is_status) {
        latest_lines_erase(printer->presenter->latest_lines);
        write_text(item->text);
        printer->presenter->mid_line = false;
    }
}

/* Under the lock, which it leaves meanwhile. */
static void finish_items(struct printer *printer)
{
    struct thread *thread = &printer->thread;
    pthread_mutex_unlock(&thread->lock);
    if (!printer->failed && !presenter_flush(printer->presenter, &printer->error)) {
        printer->failed = true;
        printer->reader_gone = printer->presenter->reader_gone;
    }
    pthread_mutex_lock(&thread->lock);
    for (struct item *item; (item = deque_pop_front(&printer->unflushed));) {
        item->written = item->written && !printer->failed;
        deque_push_back(&printer->finished, item);
    }
    pthread_mutex_unlock(&thread->lock);
    thread_tell_loop(thread);
    pthread_mutex_lock(&thread->lock);
}

static void *work(void *context)
{
    struct printer *printer = context;
    struct thread *thread = &printer->thread;
    pthread_mutex_lock(&thread->lock);
    while (!printer->stopping) {
        struct item *item = deque_pop_front(&printer->waiting);
        if (!item) {
            pthread_cond_wait(&thread->wake, &thread->lock);
            continue;
        }
        pthread_mutex_unlock(&thread->lock);
        write_item(printer, item);
        deque_push_back(&printer->unflushed, item);
        pthread_mutex_lock(&thread->lock);
        if (!printer->presenter->result_fd || !printer->waiting.count ||
            printer->unflushed.count >= FLUSH_ITEMS)
            finish_items(printer);
    }
    pthread_mutex_unlock(&thread->lock);
    return NULL;
}

static void on_news(uv_async_t *news)
{
    struct printer *printer = news->data;
    const struct printer_hooks *hooks = &printer->hooks;
    pthread_mutex_lock(&printer->thread.lock);
    struct deque finished = printer->finished;
    printer->finished = (struct deque){0};
    pthread_mutex_unlock(&printer->thread.lock);
    for (struct item *item; (item = deque_pop_front(&finished)); item_free(item)) {
        if (item->written) {
            hooks->delivered(hooks->context, item->piece);
        } else if (item->piece && !printer->told_failure) {
            printer->told_failure = true;
            hooks->failed(hooks->context, printer->reader_gone ? NULL : printer->error.text);
        }
        printer->queued_bytes -= item->bytes;
    }
    deque_free(&finished, NULL);
    hooks->progressed(hooks->context);
}

struct printer *printer_new(struct presenter *presenter, const struct printer_hooks *hooks)
{
    struct printer *printer = alloc_zeroed(1, sizeof *printer);
    printer->presenter = presenter;
    printer->hooks = *hooks;
    return printer;
}

bool printer_start(struct printer *printer, uv_loop_t *loop, struct error *error)
{
    return thread_start(&printer->thread, loop, work, on_news, printer, error);
}

static void enqueue(struct printer *printer, struct item fields)
{
    struct item *item = alloc_zeroed(1, sizeof *item);
    *item = fields;
    item->bytes += ITEM_BYTES;
    printer->queued_bytes += item->bytes;
    pthread_mutex_lock(&printer->thread.lock);
    deque_push_back(&printer->waiting, item);
    pthread_mutex_unlock(&printer->thread.lock);
    pthread_cond_signal(&printer->thread.wake);
}

static size_t bytes_of(const Wire__Output *output)
{
    return output ? MIN(output->size, SPOOLED_BYTES) : 0;
}

void printer_add(struct printer *printer, Wire__Piece *piece, uint64_t total)
{
    const size_t bytes = piece->result ? bytes_of(piece->result->out) + bytes_of(piece->result->err)
                                       : bytes_of(piece->chunk->out) + bytes_of(piece->chunk->err);
    enqueue(printer,
            (struct item){.piece = piece, .total = total, .bytes = bytes + piece->task->args.len});
}

void printer_say(struct printer *printer, const char *text)
{
    enqueue(printer, (struct item){.text = alloc_string(text)});
}

void printer_show_status(struct printer *printer, const char *line)
{
    enqueue(printer, (struct item){.text = alloc_string(line), .is_status = true});
}

bool printer_is_idle(const struct printer *printer)
{
    return printer->queued_bytes == 0;
}

bool printer_is_full(const struct printer *printer)
{
    return printer->queued_bytes >= QUEUE_BYTES;
}

bool printer_stop(struct printer *printer)
{
    if (!printer->thread.started)
        return true;
    pthread_mutex_lock(&printer->thread.lock);
    printer->stopping = true;
    pthread_mutex_unlock(&printer->thread.lock);
    pthread_cond_signal(&printer->thread.wake);
    return thread_join(&printer->thread,
                       printer_is_idle(printer) ? THREAD_WAIT_FOR_EVER : STOP_WAIT_MS);
}

void printer_free(struct printer *printer)
{
    if (!printer)
        return;
    deque_free(&printer->waiting, item_free);
    deque_free(&printer->unflushed, item_free);
    deque_free(&printer->finished, item_free);
    free(printer);
}
