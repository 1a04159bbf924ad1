# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests that give libspt what they give to spt, after lib.sh.

# expect_library_survives ARGUMENT...: those that name an input for "spt decode". The library returns
# from every call and prints nothing, and under the sanitizers leaks nothing. Its errors, notices and
# gaps are left in the file "heard".
expect_library_survives() {
	local path='' options=()

	while (($#)); do
		case $1 in
		--*=*) options+=("${1#--}") ;;
		--*) options+=("${1#--}=$2") && shift ;;
		*) path=$1 ;;
		esac
		shift
	done
	timeout 120 "$TOOLS/iterate" survive "$path" "${options[@]}" >heard 2>printed ||
		fail "the library did not survive: $(head -20 printed)"
	[[ ! -s printed ]] || fail "the library printed: $(head -20 printed)"
}
