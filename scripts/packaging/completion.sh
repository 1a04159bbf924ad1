# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Completion for bash. The words come from spt's own help; anything else is a file.

_spt() {
	local word=$2 previous=$3 words

	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	[[ $word != = ]] || word=''
	if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
		words=$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
	elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *' -- '* ]]; then
		[[ $previous != -- ]] || mapfile -t COMPREPLY < <(compgen -c -- "$word")
		return
	elif [[ $word == -* ]]; then
		words=$("$1" help "${COMP_WORDS[1]}" 2>/dev/null | grep -oE -- '^  -[-a-zA-Z, ]*|, --[-a-z]*' |
			grep -oE -- '--[-a-z]+')
	elif [[ $previous == --[a-z]* ]]; then
		words=$("$1" help "${COMP_WORDS[1]}" 2>/dev/null | grep -oE -- "^  $previous=[a-z]+" | cut -d= -f2)
	fi
	mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$word" | sort -u)
}

complete -o default -F _spt spt
