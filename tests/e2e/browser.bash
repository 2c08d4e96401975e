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

# page_holds JAVASCRIPT, which has no double quote or backslash. In it, $() finds an
# element.
page_holds() {
    browser_call Runtime.evaluate \
        "{\"expression\": \"!!(${1//$'\n'/ })\", \"includeCommandLineAPI\": true, \"userGesture\": true}"
    [[ $reply == *'"value":true'* ]]
}

# page_shows SELECTOR TEXT
page_shows() {
    eventually page_holds "\$('$1').textContent.includes('$2')"
}

click() {
    eventually page_holds "\$('$1').click() ?? true"
}

page_waits() {
    eventually page_holds "$1"
}

# act SELECTOR: presses a button that steers, which takes no click just after it has appeared.
act() {
    page_waits "(\$('$1').click(), \$('dialog[open]') || \$('#notice').textContent.startsWith('Asking'))"
}

# resize WIDTH HEIGHT
resize() {
    browser_call Emulation.setDeviceMetricsOverride \
        "{\"width\": $1, \"height\": $2, \"deviceScaleFactor\": 1, \"mobile\": false}"
}

# point_at SELECTOR: moves the mouse there, where it stays.
point_at() {
    page_waits "\$('$1').offsetParent"
    browser_call Runtime.evaluate "{\"returnByValue\": true, \"expression\":
        \"(box => ({x: box.x + box.width / 2, y: box.y + box.height / 2}))(document.querySelector('$1').getBoundingClientRect())\"}"
    pointer=$(jq -r '.result.result.value | "\"x\": \(.x), \"y\": \(.y)"' <<<"$reply")
    browser_call Input.dispatchMouseEvent "{\"type\": \"mouseMoved\", $pointer}"
}

# mouse_click NUMBER: of the clicks in a row.
mouse_click() {
    local type
    for type in mousePressed mouseReleased; do
        browser_call Input.dispatchMouseEvent "{\"type\": \"$type\", $pointer, \"button\": \"left\", \"clickCount\": $1}"
    done
}

# press KEY...
press() {
    local -A codes=([Tab]=9 [Enter]=13 [Escape]=27 [End]=35 [Home]=36 [ArrowUp]=38 [ArrowDown]=40)
    local name text
    for name; do
        text=$name
        [[ ! -v codes[$name] ]] || text=
        [[ $name != Enter ]] || text='\r'
        browser_call Input.dispatchKeyEvent \
            "{\"type\": \"keyDown\", \"key\": \"$name\", \"text\": \"$text\", \"windowsVirtualKeyCode\": ${codes[$name]-0}}"
        browser_call Input.dispatchKeyEvent "{\"type\": \"keyUp\", \"key\": \"$name\"}"
    done
}

# focus_is SELECTOR
focus_is() {
    page_waits "document.activeElement.matches('$1')"
}

close_browser() {
    tab='' browser_call Browser.close '{}'
    finish
}
