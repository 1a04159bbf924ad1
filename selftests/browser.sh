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

# evaluate EXPRESSION: leaves the answer in $REPLY. It does without jq, which is slow to start.
evaluate() {
	local code=${1//\\/\\\\}

	code=${code//\"/\\\"} code=${code//$'\n'/\\n} code=${code//$'\t'/\\t}
	devtools Runtime.evaluate "\"awaitPromise\":true,\"returnByValue\":true,\"expression\":\"$code\""
	[[ $REPLY != *'"exceptionDetails":'* ]] || fail "$1 threw: $REPLY"
}

# js EXPRESSION: prints its value, or that of its promise.
js() {
	evaluate "$1"
	jq -r .result.result.value <<<"$REPLY"
}

# Returns when the page has drawn what it had to.
settle() {
	evaluate 'new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))'
}

# member NAME: of $REPLY, as JSON, if its value is a plain word.
member() {
	grep -oE "\"$1\":\"\w+\"" <<<"$REPLY"
}

# browser_open FILE [WIDTH HEIGHT SCALE]: in place of the page before.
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
	devtools Emulation.setDeviceMetricsOverride \
		"\"width\":${2:-1400},\"height\":${3:-860},\"deviceScaleFactor\":${4:-1},\"mobile\":false"
	devtools Page.navigate "\"url\":$(jq -n --arg path "$(realpath "$1")" \
		'"file://" + ($path | split("/") | map(@uri) | join("/"))')"
	evaluate 'document.readyState === "complete" || new Promise((done) => (onload = done))'
	settle
}

# mouse TYPE "X Y" [JSON-MEMBERS]
mouse() {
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

# wheel "X Y" PIXELS
wheel() {
	mouse mouseWheel "$1" "\"deltaX\":0,\"deltaY\":$2"
	settle
}

press() {
	devtools Input.dispatchKeyEvent "\"type\":\"keyDown\",\"key\":\"$1\""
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
