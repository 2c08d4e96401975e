# shellcheck shell=bash disable=SC2034
# What the tests of `muster top` and `muster web` share.

# view_has JQ-CONDITION [JOB]
view_has() {
    muster top --json "${@:2}" | holds "$1"
}

# ended ARGUMENT...: submits a job, and waits for its end.
ended() {
    muster wait "$(muster submit "$@")" 2>/dev/null || true
}

# Sets $url, and its parts $site and $key.
start_web() {
    require muster-web
    start muster web >url
    eventually has_lines 1 url
    url=$(<url) site=${url%/*} key=${url#*\?}
}

status_of() {
    bounded curl -s --noproxy '*' -o body -w '%{http_code}' "$@"
}

# answers PATH?QUERY JQ-CONDITION
answers() {
    [[ $(status_of "$site/$1&$key") == 200 ]] && holds "$2" <body
}
