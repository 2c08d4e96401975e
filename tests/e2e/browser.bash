# shellcheck shell=bash
# Headless Chromium, driven through its debugging pipe. It can reach nothing but loopback.

# browse URL
browse() {
    local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update --remote-debugging-pipe
        '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' "--user-data-dir=$TMPDIR/profile")
    ((EUID != 0)) || flags+=(--no-sandbox)
    mkfifo to-browser from-browser
    exec {to_browser}<>to-browser {from_browser}<>from-browser
    start sh -c 'exec chromium "$@" about:blank 3<to-browser 4>from-browser' - "${flags[@]}" 2>browser.log
    browser_call Target.createTarget "{\"url\": \"$1\"}"
    browser_call Target.attachToTarget "$(jq -c '.result | {targetId, flatten: true}' <<<"$reply")"
    tab=$(jq .result.sessionId <<<"$reply")
}

# browser_call METHOD PARAMETERS: sets $reply.
browser_call() {
    printf '{"id": %d, "method": "%s", "params": %s%s}\0' \
        $((++calls)) "$1" "$2" "${tab:+, \"sessionId\": $tab}" >&"$to_browser"
    while read -r -d '' -t 60 -u "$from_browser" reply; do
        [[ $reply != "{\"id\":$calls,"* ]] || return 0
    done
    return 1
}

# page_holds JAVASCRIPT, which is one line with no double quote or backslash. In it, $() finds an
# element.
page_holds() {
    browser_call Runtime.evaluate \
        "{\"expression\": \"!!($1)\", \"includeCommandLineAPI\": true, \"userGesture\": true}"
    [[ $reply == *'"value":true'* ]]
}

# page_shows SELECTOR TEXT
page_shows() {
    eventually page_holds "\$('$1').textContent.includes('$2')"
}

click() {
    eventually page_holds "\$('$1').click() ?? true"
}

close_browser() {
    tab='' browser_call Browser.close '{}'
    finish
}
