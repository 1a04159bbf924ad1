# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# shellcheck disable=SC2016 # JavaScript and jq
#
# Puts a headless Firefox in the place of Chromium, after browser.sh. Its Marionette protocol needs
# a port on loopback. It resolves no name, and ends rather than connect to any other host.

browser_start() {
	mkdir -p "$BROWSER/profile"
	sed 's/\(.*\)=\(.*\)/user_pref("\1", \2);/' >"$BROWSER/profile/user.js" <<-'EOF'
		marionette.port=0
		network.dns.disabled=true
		network.trr.mode=5
		network.proxy.type=0
		network.captive-portal-service.enabled=false
		network.connectivity-service.enabled=false
		services.settings.server="data:,#remote-settings-dummy/v1"
		app.normandy.enabled=false
		browser.newtabpage.enabled=false
		browser.region.network.url=""
		browser.safebrowsing.update.enabled=false
		datareporting.policy.dataSubmissionEnabled=false
		datareporting.healthreport.uploadEnabled=false
		dom.push.connection.enabled=false
		extensions.update.enabled=false
		extensions.systemAddon.update.enabled=false
		media.gmp-manager.updateEnabled=false
		general.smoothScroll=false
	EOF
	HOME=$BROWSER MOZ_DISABLE_NONLOCAL_CONNECTIONS=1 MOZ_CRASHREPORTER_DISABLE=1 timeout 1800 \
		firefox-esr --headless --marionette --no-remote --profile "$BROWSER/profile" \
		>"$BROWSER/log" 2>&1 </dev/null &
	browser_pid=$!
	trap 'browser_stop; rm -rf "$SHARED"' EXIT
	wait_for test -s "$BROWSER/profile/MarionetteActivePort"
	exec {browser_socket}<>"/dev/tcp/127.0.0.1/$(<"$BROWSER/profile/MarionetteActivePort")"
	read_message
	marionette WebDriver:NewSession '"timeouts":{"script":120000}'
}

browser_stop() {
	kill "$browser_pid"
	wait "$browser_pid"
}

# A message is its length in bytes, a colon and JSON.
read_message() {
	local LC_ALL=C length

	read -r -d : -t 180 -u "$browser_socket" length || fail "Firefox is silent: $(tail "$BROWSER/log")"
	read -r -N "$length" -u "$browser_socket"
}

# marionette COMMAND [JSON-MEMBERS]: leaves the answer in $REPLY.
marionette() {
	local LC_ALL=C message="[0,1,\"$1\",{${2:-}}]"

	printf '%d:%s' "${#message}" "$message" >&"$browser_socket"
	read_message
	[[ $REPLY == '[1,1,null,'* ]] || fail "$1 $2 failed: $REPLY"
}

# Marionette's scripts do not see the page's constants, so the code runs as one of the page's own.
evaluate() {
	local code runner

	as_expression '{
		const script = document.createElement("script");

		script.text = `document.currentScript.remove();
			window.answer = new Promise((done) => done(${arguments[0]}));`;
		window.answer = null;
		document.documentElement.append(script);
		return window.answer ?? Promise.reject(new SyntaxError());
	}'
	runner="\"return ${code#\"}"
	as_expression "$1"
	marionette WebDriver:ExecuteScript "\"script\":$runner,\"args\":[$code]"
}

js() {
	evaluate "$1"
	jq -r '.[3].value' <<<"$REPLY"
}

browser_resize() {
	local across down

	read -r across down < <(js '`${outerWidth - innerWidth} ${outerHeight - innerHeight}`')
	marionette WebDriver:SetWindowRect "\"width\":$(($1 + across)),\"height\":$(($2 + down))"
}

browser_open() {
	marionette WebDriver:Navigate '"url":"about:blank"'
	browser_resize "${2:-1400}" "${3:-860}"
	marionette WebDriver:Navigate "\"url\":$(url_of "$1")"
	evaluate '{
		window.problems = [];
		for (const type of ["error", "securitypolicyviolation"])
			addEventListener(type, (event) => problems.push(event.message || type));
	}'
	settle
}

# The page's last step is to make its address.
expect_quiet() {
	settle
	expect_equal "$(js '[wantedAddress[0], ...problems, ...performance.getEntriesByType("resource")].join()')" '#'
}

# act SOURCE JSON-ACTIONS
act() {
	marionette WebDriver:PerformActions "\"actions\":[{\"type\":\"$1\",\"id\":\"$1\",\"actions\":[$2]}]"
	settle
}

# place "X Y": as members, in whole pixels.
place() {
	printf '"x":%.0f,"y":%.0f' "${1% *}" "${1#* }"
}

move_to() {
	echo "{\"type\":\"pointerMove\",$(place "$1")}"
}

BUTTON_DOWN='{"type":"pointerDown","button":0}' BUTTON_UP='{"type":"pointerUp","button":0}'

hover() {
	act pointer "$(move_to "$1")"
}

# Without the release, a later click at the same place would count as a double one.
click() {
	act pointer "$(move_to "$1"),$BUTTON_DOWN,$BUTTON_UP${2:+,$BUTTON_DOWN,$BUTTON_UP}"
	marionette WebDriver:ReleaseActions
}

drag() {
	act pointer "$(move_to "$1"),$BUTTON_DOWN,$(move_to "$2"),$BUTTON_UP"
}

wheel() {
	act wheel "{\"type\":\"scroll\",$(place "$1"),\"deltaX\":0,\"deltaY\":$2}"
}

press() {
	local -A codes=([Tab]=04 [Enter]=06 [Escape]=0C [PageUp]=0E [PageDown]=0F [End]=10 [Home]=11
		[ArrowLeft]=12 [ArrowUp]=13 [ArrowRight]=14 [ArrowDown]=15)
	local key=${codes[$1]:+\\uE0${codes[$1]}}

	act key "{\"type\":\"keyDown\",\"value\":\"${key:-$1}\"},{\"type\":\"keyUp\",\"value\":\"${key:-$1}\"}"
}

type_text() {
	act key "$(jq -nr --arg text "$1" \
		'[$text / "" | .[] | { type: ("keyDown", "keyUp"), value: . } | tojson] | join(",")')"
}

screenshot() {
	marionette WebDriver:TakeScreenshot '"full":false'
	jq -r '.[3].value' <<<"$REPLY" | base64 -d >"$1"
}
