#!/usr/bin/env bats
# The page of muster web, in Chromium
# shellcheck disable=SC2016,SC2154

load helper
load pool
load views
load browser

open_page() {
    start_web
    web=$started
    browse "$url"
    resize 1200 900
}

orders_sent() {
    page_holds "performance.getEntriesByType('resource').filter(r => r.name.includes('/steer')).length == $1"
}

# Tries until the button takes the click, since it takes none just after it has appeared.
click_is_taken() {
    mouse_click 1
    page_holds "/^(Asking|Done)/.test(\$('#notice').textContent)"
}

enter_opens_dialog() {
    press Enter
    page_holds "\$('dialog[open]')"
}

@test "markup stays text, a cause lists its tasks, the buttons steer, and the address is obeyed" {
    require chromium
    serve --slots 2
    ended '[ -e mended ] || { seq 100 >&2; case {} in m*) echo "no file {}" ;; *) echo "bad {}" ;; esac >&2; false; } # <u>c</u>' \
        ::: m{1..5}.csv '<img src=x><u>a</u>'
    muster submit --gpus 9 true ::: {1..120}
    open_page
    page_shows '#jobs' '<u>c</u>'
    page_shows '#jobs' 'a task needs gpus=9'
    page_shows '#detail' '6 tasks, 2 causes'
    page_shows '#detail' 'and 2 more'
    page_shows '#detail details:last-child pre' '<img src=x><u>a</u>'
    page_holds "!\$('u, img')"
    # The end of a long output is in view.
    page_holds "(box => { const all = new Range(); all.selectNodeContents(box);
        return box.scrollHeight > box.clientHeight && all.getBoundingClientRect().bottom <= box.getBoundingClientRect().bottom })(\$('#detail pre'))"
    click '#detail [data-choice=group]'
    page_waits "\$\$('a.task').length == 5"
    click 'a.task'
    page_shows '#output' 'no file m1.csv'
    touch mended
    act '#task [data-action=retry]'
    page_shows '#task .pill' 'done'
    page_shows '#task .attempts' 'no file m1.csv'
    click '#task a.button'
    # A group stays open when another overtakes it.
    click '#detail details:last-child summary'
    muster retry 1 2-4
    page_shows '#detail' '2 tasks, 2 causes'
    page_shows '#detail details' bad
    page_holds "\$\$('#detail details[open]').length == 2"
    act '#job [data-action=retry]'
    page_shows '#job .pill' 'done'

    page_holds "location.hash = 2"
    page_shows '#job h2' 'Job #2'
    click '[data-choice=task-page][data-value=next]'
    page_shows 'a.task b' 51
    act '#job [data-action=cancel]'
    click 'dialog[open] [value=yes]'
    page_shows '#jobs' cancelled
    act '[data-action=drain]'
    page_shows '#nodes' draining
    page_holds "location.hash = '2/999'"
    page_shows '#task' 'its tasks are 1 to 120'
    page_holds "location.hash = 9"
    page_shows '#job' 'there is no job 9'
    page_holds "\$('#detail').hidden && \$('#tasks').hidden"
    printf 'stages:\n- {name: x, run: echo, items: [a]}\n- {name: y, run: echo, after: x}\n' >job.yaml
    muster submit --job job.yaml
    page_holds "location.hash = 3"
    page_shows 'a.task' waiting
    click '[data-choice=stage][data-value=y]'
    click '[data-choice=stage][data-value=x]'
    click 'a.task'
    page_shows '#task h2' 'Task 1 of stage x'
    act '#task [data-action=cancel]'
    click 'dialog[open] [value=yes]'
    page_shows '#task .pill' cancelled
    page_holds "performance.getEntriesByType('resource').every(r => r.name.startsWith(origin))"
    close_browser
}

@test "a button stays under the pointer and acts once, and old figures say so" {
    require chromium
    serve
    muster submit true ::: 1
    open_page
    point_at '#jobs [data-action=pause]'
    muster submit true ::: 2
    page_shows '#jobs h2' '2 open'
    eventually click_is_taken
    page_shows '#jobs .job' paused
    mouse_click 2
    point_at h1
    page_shows '#jobs .job' '#2'
    orders_sent 1
    job_has 1 '.state == "paused"'
    job_has 2 '.state == "waiting"'

    kill -STOP "$coordinator"
    act '#job [data-action=resume]'
    page_shows '#outage' 'These figures are old'
    page_shows '#notice' 'Cannot resume job #1: the coordinator has not answered'
    kill -CONT "$coordinator"
    page_shows '#link' live
    job_has 1 '.state == "paused"'
    kill -STOP "$web"
    act '#job [data-action=resume]'
    page_shows '#outage' 'These figures are old'
    page_shows '#notice' 'No answer yet'
    kill -CONT "$web"
    page_shows '#notice' 'Done: resume job #1'
    close_browser
}

@test "at 390 px and by keyboard alone, a task is found, followed and cancelled" {
    require chromium
    serve
    worker a-node-with-a-very-long-name-in-rack-seventeen-01 --slots 2
    muster submit 'echo "begun {}"; eventually test -e go; echo "went on {}"; sleep 60' ::: first second
    muster submit --gpus 9 true ::: 1
    open_page
    resize 390 800
    local fits="document.documentElement.scrollWidth <= 390 &&
        \$\$('button, a.button, input, a.task').every(e => !e.offsetParent || e.offsetHeight >= 44) &&
        \$\$('.name, .n').every(e => e.scrollWidth <= e.clientWidth + 1)"
    page_shows '#nodes' seventeen-01
    page_holds "$fits"
    press / ArrowDown ArrowDown
    focus_is '.job:last-child a'
    muster submit --gpus 9 true ::: 1
    page_shows '#jobs' '#3'
    focus_is '.job:last-child a'
    press Enter
    page_waits "\$\$('a.task').length == 2 && \$('#job h2').getBoundingClientRect().top < 200"
    page_holds "$fits"
    press / s e c o n d
    page_waits "\$\$('a.task').length == 1"
    press ArrowDown Enter
    page_shows '#output' 'begun second'
    touch go
    page_shows '#output' 'went on second'
    page_holds "$fits"
    press Tab Tab
    focus_is '[data-action=cancel]'
    eventually enter_opens_dialog
    press Tab Enter
    page_shows '#task .pill' cancelled
    same "$(muster tasks 1 --json | jq -r '.[].state')" running cancelled
    page_shows '#output' 'went on second'
    focus_is '#task, #task *'
    press Escape
    focus_is a.task
    press Escape
    focus_is '.job:last-child a'
    close_browser
}
