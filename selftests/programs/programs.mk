# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The program that tries call stacks, as a user would build it, and with each kind of thunk.

STACKS := $(addprefix build/selftests/programs/stacks,-dynamic -static -thunks -inline-thunks)

programs: $(STACKS)

%/stacks-static: STACKS_FLAGS := -static
%/stacks-thunks: STACKS_FLAGS := -mindirect-branch=thunk -mfunction-return=thunk
%/stacks-inline-thunks: STACKS_FLAGS := -mindirect-branch=thunk-inline -mfunction-return=thunk-inline

$(STACKS): selftests/programs/stacks.cc
	@mkdir -p $(@D)
	$(CXX) -O2 -g -Wall -pthread $(STACKS_FLAGS) -o $@ $<
