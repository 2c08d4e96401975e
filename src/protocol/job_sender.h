/* Takes a client's job to a coordinator on another node. Each message is kept until it has been
 * acknowledged, and is sent again after a reconnection. */
#pragma once

#include "base/deque.h"
#include "base/error.h"
#include "wire/message.h"

/* Zeroed but for context and send, it is ready. */
struct job_sender {
    void *context;
    void (*send)(void *context, const Wire__Message *message);

    uint64_t job; /* 0 until the coordinator has numbered it; set it for a job that exists */
    bool sealed;  /* durably */
    bool ended;   /* the job takes no more offers */

    Wire__Submit *submit;
    struct deque offers;
    uint64_t last_offered;
    size_t sent_count; /* of the first offers, on this link */
    size_t sent_bytes;
    bool rejoining; /* the job may have ended in our absence, until the next Steered says not */
    bool draining;  /* the list will never be whole */
    bool drain_sent;
    uint64_t printed;
    bool steering; /* action has had no answer */
    Wire__Steer__Action action;
    uint32_t signal; /* of the last steer that was posted */
    size_t unanswered_steers;
};

/* What the client sends. Its job numbers are replaced with the coordinator's. */
void job_sender_post(struct job_sender *job_sender, const Wire__Message *message);
/* Takes a Stored or a Steered. False if the job or its tasks were refused. */
bool job_sender_receive(struct job_sender *job_sender, const Wire__Message *message,
                        struct error *error);
/* Tells the coordinator that the outcomes up to a watcher's cursor have been written. */
void job_sender_report_printed(struct job_sender *job_sender, uint64_t cursor);
void job_sender_relink(struct job_sender *job_sender);
void job_sender_free(struct job_sender *job_sender);
