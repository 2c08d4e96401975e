/* Carries out what users ask of jobs and nodes: cancel, pause, retry, drain and the like.
 * coordinator.c passes it each Steer message. The sender gets its answer only when the change is
 * durable. */
#pragma once

#include "wire/message.h"

struct coordinator;

void control_receive(struct coordinator *coordinator, uint64_t from, const Wire__Steer *steer);
