/* The style sheet and the escaping that the HTML report and the web dashboard share. Text that
 * goes through html_add() can never become markup. */
#pragma once

#include "base/buffer.h"

/* The text of style.css. */
const char *html_style(void);
/* Appends markup, in which each $ stands for the next argument: a string, which stays text. */
void html_add(struct buffer *page, const char *markup, ...);
