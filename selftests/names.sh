# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Compares names, lines and inlined functions with llvm-symbolizer's. For after lib.sh.

# bias_of PROGRAM: how far from its own addresses it ran in spt.data.
bias_of() {
	local address offset type start own

	read -r address offset < <(sed -n "s|^mmap.* address=\([^ ]*\) .* offset=\([^ ]*\) path=[^ ]*/${1##*/} .*|\1 \2|p" spt.data/sideband)
	while read -r type start own _; do
		[[ $type != LOAD ]] || break
	done < <(readelf -lW "$1" | grep -E 'R.E 0x')
	echo $((address - offset + start - own))
}

# symbolize PROGRAM OPTION...: each address that it reads, then a function and a place for each frame.
symbolize() {
	llvm-symbolizer --obj="$1" --no-demangle --addresses "${@:2}" | awk -v RS= -v FS='\n' -v OFS='\t' '{ $1 = $1; print }'
}

# compare_described DESCRIBED PROGRAM [ORIGINAL]: DESCRIBED is describe-code's output for PROGRAM.
# Prints how many addresses agree, how many there are, and how many have a name, a line and an
# inlined function. The others go to standard error. What a PROGRAM lacks that was stripped from
# ORIGINAL may be missing, but not different.
compare_described() {
	cut -f1 "$1" | symbolize "${3:-$2}" --functions=short >chains
	# Without DWARF, it takes names from the symbol table.
	strip --strip-debug -o symbols-only "${3:-$2}"
	cut -f1 "$1" | symbolize symbols-only --no-inlines >symbols
	objdump -h "$2" | awk '$2 ~ /^\.i?plt/ { print $4, $3 }' >stubs
	awk -F'\t' -v stripped="${3:+1}" '
		function number(hex,    value, i) {
			sub(/^0x/, "", hex)
			for (i = 1; i <= length(hex); i++)
				value = value * 16 + index("0123456789abcdef", substr(hex, i, 1)) - 1
			return value
		}
		function is_stub(address,    start) {
			for (start in stub_sizes)
				if (address >= start + 0 && address < start + stub_sizes[start])
					return 1
		}
		function place(text) { sub(/.*\//, "", text); return text }
		# The table of Go has no suffix for the calling convention, and its own way with type arguments.
		function bare(name) { sub(/\.abi0$|\[.*/, "", name); gsub(/·/, ".", name); return name }
		function has_name(names, name,    list, i) {
			for (i = split(names, list, "|"); i; i--)
				if (list[i] == name || (stripped && bare(list[i]) == bare(name)))
					return 1
		}
		FILENAME == "stubs" { split($0, words, " "); stub_sizes[number(words[1])] = number(words[2]); next }
		FILENAME == "symbols" { name = $2; sub(/@.*/, "", name); symbol[$1] = name; next }
		FILENAME == "chains" {
			for (i = 3; i <= NF && $3 !~ /^\?\?:0/; i += 2) {
				sub(/:[0-9]+$/, "", $i)
				chain[$1] = chain[$1] " " place($i) (i < NF ? " " (stripped ? bare($(i - 1)) : $(i - 1)) : "")
			}
			next
		}
		{
			ours = ""
			for (i = 4; i <= NF; i += 2)
				ours = ours " " place($i) (i < NF ? " " (stripped ? bare($(i + 1)) : $(i + 1)) : "")
			# llvm-symbolizer does not know stubs.
			if (is_stub(number($1)))
				same = $2 ~ /@plt$/
			else
				same = has_name($3, symbol[$1]) || ($2 == "??" && (stripped || symbol[$1] == "??"))
			# Where it has no line, it names the file that the symbol table gives.
			same = same && (ours == chain[$1] || (ours == "" && (stripped || chain[$1] ~ /^ [^ ]*:0$/)))
			if (!same)
				print $1, "spt:", $3 ours, "llvm:", symbol[$1] chain[$1] >"/dev/stderr"
			agreed += same; all++; named += $2 != "??"; lined += NF > 3; inlined += NF > 4
		}
		END { print agreed + 0, all + 0, named + 0, lined + 0, inlined + 0 }
	' stubs symbols chains "$1"
}

# compare_names PROGRAM [ORIGINAL]: the same for the instructions that ran in spt.data.
compare_names() {
	spt decode --show=ips | "$TOOLS/describe-code" "$1" "$(bias_of "$1")" >described
	compare_described described "$@"
}
