# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Drives a headless Chromium, after lib.sh. The DevTools protocol runs over two pipes, pages come
# from files, and no name resolves, so the browser has no way to any host.
# What it reports by itself, such as requests and exceptions, goes to $BROWSER/events.

BROWSER=$SHARED/browser

# One browser serves all the tests of a file. It ends when its pipes are closed.
browser_start() {
	local flags=(--disable-gpu --disable-quic --no-first-run --disable-background-networking
		--disable-component-update --disable-sync --no-proxy-server
		'--host-resolver-rules=MAP * ~NOTFOUND' --remote-debugging-pipe
		"--user-data-dir=$BROWSER/profile" "$@")

	((EUID != 0)) || flags+=(--no-sandbox)
	mkdir "$BROWSER"
	mkfifo "$BROWSER/requests" "$BROWSER/replies"
	timeout 900 chromium-headless-shell "${flags[@]}" 3<"$BROWSER/requests" \
		4>"$BROWSER/replies" >"$BROWSER/log" 2>&1 </dev/null &
	browser_pid=$!
	exec {browser_requests}>"$BROWSER/requests" {browser_replies}<"$BROWSER/replies"
	trap 'browser_stop; rm -rf "$SHARED"' EXIT
}

browser_stop() {
	exec {browser_requests}>&- {browser_replies}<&-
	wait "$browser_pid"
}

# devtools METHOD [JSON-MEMBERS]: leaves the answer in $REPLY.
devtools() {
	local id=$((SRANDOM >> 2))

	printf '{"id":%d,%s"method":"%s","params":{%s}}\0' "$id" "${session:-}" "$1" "${2:-}" \
		>&"$browser_requests"
	while IFS= read -r -d '' -t 120 -u "$browser_replies"; do
		[[ $REPLY != "{\"id\":$id,\"result\""* ]] || return 0
		[[ $REPLY != "{\"id\":$id,"* ]] || break
		echo "$REPLY" >>"$BROWSER/events"
	done
	fail "$1 failed: $REPLY $(tail "$BROWSER/log")"
}

# as_expression CODE: leaves it in $code as a JSON string. Code in braces is the body of a function.
# This does without jq, which is slow to start.
as_expression() {
	code=$1
	[[ $code != '{'* ]] || code="(() => $code)()"
	code=${code//\\/\\\\}
	code=${code//\"/\\\"} code=${code//$'\n'/\\n} code=\"${code//$'\t'/\\t}\"
}

# evaluate CODE: leaves the answer in $REPLY.
evaluate() {
	local code

	as_expression "$1"
	devtools Runtime.evaluate "\"awaitPromise\":true,\"returnByValue\":true,\"expression\":$code"
	[[ $REPLY != *'"exceptionDetails":'* ]] || fail "$1 threw: $REPLY"
}

# js CODE: prints its value, or that of its promise. A plain one needs no jq either.
js() {
	evaluate "$1"
	if [[ $REPLY =~ \"value\":(\"([^\"\\]*)\"\}|([0-9a-z.-]+)[,}]) && $REPLY != *'"type":"object"'* ]]; then
		echo "${BASH_REMATCH[2]}${BASH_REMATCH[3]}"
	else
		jq -r .result.result.value <<<"$REPLY"
	fi
}

# Returns when the page has drawn what it had to.
settle() {
	evaluate 'new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))'
}

# member NAME: of $REPLY, as JSON, if its value is a plain word.
member() {
	grep -oE "\"$1\":\"\w+\"" <<<"$REPLY"
}

# url_of FILE[#FRAGMENT]: as JSON.
url_of() {
	jq -n --arg path "$(realpath "${1%%#*}")" --arg fragment "${1#"${1%%#*}"}" \
		'"file://" + ($path | split("/") | map(@uri) | join("/")) + $fragment'
}

# browser_resize WIDTH HEIGHT [SCALE]
browser_resize() {
	devtools Emulation.setDeviceMetricsOverride \
		"\"width\":$1,\"height\":$2,\"deviceScaleFactor\":${3:-1},\"mobile\":false"
}

# browser_open FILE[#FRAGMENT] [WIDTH HEIGHT SCALE]: in place of the page before.
browser_open() {
	session=
	if [[ -e $BROWSER/target ]]; then
		devtools Target.closeTarget "$(<"$BROWSER/target")"
	fi
	devtools Target.createTarget '"url":"about:blank"'
	member targetId >"$BROWSER/target"
	devtools Target.attachToTarget "$(<"$BROWSER/target"),\"flatten\":true"
	session=$(member sessionId),
	: >"$BROWSER/events"
	devtools Runtime.enable
	devtools Network.enable
	devtools Log.enable
	browser_resize "${2:-1400}" "${3:-860}" "${4:-1}"
	devtools Page.navigate "\"url\":$(url_of "$1")"
	evaluate 'document.readyState === "complete" || new Promise((done) => (onload = done))'
	settle
}

# Nothing was thrown or refused, and nothing requested but the page.
expect_quiet() {
	settle
	expect_no_match "$BROWSER/events" 'Runtime.exceptionThrown|"level":"error"'
	expect_equal "$(jq -r 'select(.method == "Network.requestWillBeSent").params.request.url |
		select(startswith("data:") | not)' "$BROWSER/events")" "$(js 'location.href.split("#")[0]')"
}

# mouse TYPE "X Y" [JSON-MEMBERS]
mouse() {
	[[ $2 ]] || fail "no point for $1"
	devtools Input.dispatchMouseEvent "\"type\":\"$1\",\"x\":${2% *},\"y\":${2#* }${3:+,$3}"
}

# click "X Y" [TIMES]
click() {
	local count

	for ((count = 1; count <= ${2:-1}; count++)); do
		mouse mousePressed "$1" "\"button\":\"left\",\"clickCount\":$count"
		mouse mouseReleased "$1" "\"button\":\"left\",\"clickCount\":$count"
	done
	settle
}

# drag "X Y" "X Y"
drag() {
	mouse mousePressed "$1" '"button":"left","clickCount":1'
	mouse mouseMoved "$2" '"button":"left"'
	mouse mouseReleased "$2" '"button":"left","clickCount":1'
	settle
}

# hover "X Y"
hover() {
	mouse mouseMoved "$1"
}

# wheel "X Y" PIXELS
wheel() {
	mouse mouseWheel "$1" "\"deltaX\":0,\"deltaY\":$2"
	settle
}

# press KEY: by its name in a keyboard event. The browser's own actions go by the code and the text.
press() {
	local -A codes=([Tab]=9 [Enter]=13 [Escape]=27 [' ']=32 [PageUp]=33 [PageDown]=34 [End]=35 [Home]=36
		[ArrowLeft]=37 [ArrowUp]=38 [ArrowRight]=39 [ArrowDown]=40)
	local -A texts=([Enter]='\r' [' ']=' ')
	local key="\"key\":\"$1\",\"windowsVirtualKeyCode\":${codes[$1]:-0}"

	devtools Input.dispatchKeyEvent "\"type\":\"keyDown\",$key,\"text\":\"${texts[$1]:-}\""
	devtools Input.dispatchKeyEvent "\"type\":\"keyUp\",$key"
	settle
}

type_text() {
	devtools Input.insertText "\"text\":$(jq -n --arg text "$1" '$text')"
	settle
}

# middle_of SELECTOR: prints "X Y".
middle_of() {
	js "(({ x, y, width, height }) => \`\${x + width / 2} \${y + height / 2}\`)
		(document.querySelector('$1').getBoundingClientRect())"
}

screenshot() {
	devtools Page.captureScreenshot
	jq -r .result.data <<<"$REPLY" | base64 -d >"$1"
}
