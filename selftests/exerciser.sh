# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests of the views of kernel code, with guest/kernel/exerciser as the driver. After guest.sh.

# The guest is named after its kernel.
# shellcheck disable=SC2154 # guest.sh's variable
exerciser_folder() {
	echo "$TOP/build/selftests/exerciser-$guest"
}

# build_exerciser KERNEL: on the host.
build_exerciser() {
	local guest=$1 folder

	[[ ${guest_steps[$guest]:-} && ! ${SPT_GUEST:-} ]] || return 0
	folder=$(exerciser_folder)
	mkdir -p "$folder"
	ln -sf "$TOP"/selftests/guest/kernel/exerciser/* "$folder"
	# As in kernel/module.mk.
	make -s -C "$("$TOP/scripts/vm" --kernel "$guest" --print-kdir)" M=/proc/self/fd/9 \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules 9<"$folder"
}

# The module comes and goes within the trace.
step_driver() {
	# shellcheck disable=SC2016 # the other shell expands it
	spt record -u -k --buffer-size 16M -- /run/busybox sh -c \
		'insmod "$0" && echo -n ....s....ip.i.. >/proc/exerciser && rmmod exerciser' \
		"$(exerciser_folder)/exerciser.ko"
}

# line_in_exerciser COMMENT
line_in_exerciser() {
	grep -n "/\* $1 \*/" "$TOP/selftests/guest/kernel/exerciser/exerciser.c" | cut -d: -f1
}

# link_module KO: llvm-symbolizer cannot tell sections apart that all begin at 0. Prints the file.
link_module() {
	ld -e 0 --unresolved-symbols=ignore-all --noinhibit-exec -o linked "$1" 2>/dev/null
	echo linked
}

# expect_kernel_lines ELF LEAST OPTION...: each instruction that ran in a function of ELF has the line
# and the inlined functions that llvm-symbolizer gives it. There are at least LEAST.
expect_kernel_lines() {
	local start offset chain

	nm "$1" | awk '$2 ~ /^[tTW]$/ { count[$3]++; address[$3] = $1 }
		END { for (name in count) if (count[name] == 1) print name, address[name] }' >functions
	spt decode --strict --show=insns --source "${@:3}" | awk '
		FILENAME == "functions" { address[$1] = $2; next }
		$4 ~ /^ffff/ && !seen[$5]++ {
			split($5, place, "+")
			chain = sub(/.*  @ /, "") ? $0 : ""
			gsub(/[^ ]*\//, "", chain)
			if (place[1] in address)
				print address[place[1]], place[2] ? place[2] : 0, chain
		}' functions - | while read -r start offset chain; do
		printf '0x%x %s\n' $((0x$start + offset)) "$chain"
	done >our.lines
	cut -d' ' -f1 our.lines | llvm-symbolizer --obj="$1" --addresses --functions=short | awk -v RS= -v FS='\n' '{
		chain = ""
		for (i = 3; i <= NF && $3 !~ /:0:0$/; i += 2) {
			gsub(/.*\/|:[0-9]+$/, "", $i)
			chain = chain $i (i < NF ? " in " $(i - 1) ", inlined at " : "")
		}
		print $1, chain
	}' >llvm.lines
	expect_same our.lines llvm.lines
	(($(grep -c : our.lines) >= $2))
	echo "# $(wc -l <our.lines) instructions agree with llvm-symbolizer" >>"$SHARED/notes"
}

check_driver() {
	local found=(--symfs "$(exerciser_folder)") module

	module=$(exerciser_folder)/exerciser.ko
	spt explain "${found[@]}" my_op >text
	expect_match text "off the CPU, blocked in my_op > msleep, from .*exerciser.c:$(line_in_exerciser 'the sleep') in my_op"

	# Two calls poll under the lock, twice each. The third leaves interrupts on.
	spt report --irqs-off --json --top 100000 "${found[@]}" >stretches
	expect_equal "$(jq -cs '[.[0].refuted, (.[1:][] | select(any(.code[]; .path[-1] == "poll_device")) |
		.count, .first.called_at.line, .first.seen and .last.seen, .last.called_at.function)]' stretches)" \
		"[0,2,$(line_in_exerciser 'the lock'),true,\"poll_under_lock\"]"
	expect_equal "$(spt report --by library | grep -c '\[kernel\]$')" 1
	spt decode >calls
	expect_no_match calls '\[cr3'

	expect_kernel_lines "$(link_module "$module")" 80 "${found[@]}"
	expect_match our.lines "exerciser.c:$(line_in_exerciser 'the innermost') in add, inlined at .*, inlined at exerciser.c:$(line_in_exerciser 'at the start')$"
	expect_match our.lines "exerciser.c:$(line_in_exerciser 'at the end')$"
	# The working directory is searched too.
	cp "$module" .
	spt export --format=lcov --include exerciser.c -o info
	for line in "$(line_in_exerciser 'every call'),15" "$(line_in_exerciser 'the sleep'),1" \
		"$(line_in_exerciser 'the warning'),0" "$(line_in_exerciser 'at the start'),1"; do
		expect_match info "^DA:$line$"
	done
	objcopy --remove-section=.note.gnu.build-id "$module" exerciser.ko
	expect_status 1 spt export --format=lcov
	expect_match err '\[exerciser\] lacks lines: ./exerciser.ko is from another build'
}
