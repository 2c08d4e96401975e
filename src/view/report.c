#include "view/report.h"

#include "view/html_report.h"
#include "view/table.h"
#include "wire/proto.h"

bool report_write(struct view_source *view_source, uint64_t job, enum report_format format, int fd,
                  struct error *error)
{
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__JOB, job);
    Wire__Response *page = view_source_ask(view_source, &request, error);
    const bool written =
        page && (format == REPORT_HTML
                     ? html_report_write(view_source, page->jobs[0], fd, error)
                     : table_write(view_source, page->jobs[0], format == REPORT_JSON, fd, error));
    proto_free(page);
    return written;
}
