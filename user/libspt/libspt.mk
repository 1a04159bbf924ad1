# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# libspt. Both forms are made from one object, which holds what the API needs of the tools' code
# and shows only spt_*, so that not even a static link can clash with a program's own names.

OBJCOPY ?= objcopy
LIBDIR ?= $(PREFIX)/lib

LIBSPT_SONAME := libspt.so.0
LIBSPT_LIBS := $(filter-out -liberty,$(LIBS))
LIBSPT_API := $(patsubst %.c,$(BUILD)/%.o,$(wildcard user/libspt/*.c))
LIBSPT_PARTS := \
	$(filter $(addprefix $(BUILD)/user/,lib/% record/host/% record/recorder/% record/module/%),$(OBJECTS))

.PHONY: library install-library
all: library
install: install-library
library: $(BUILD)/libspt.a $(BUILD)/libspt.so

# The tools link the same objects. No name of theirs is exported, so none can be interposed.
$(LIBSPT_API) $(LIBSPT_PARTS): SPT_CFLAGS += -fPIC -fno-semantic-interposition

$(BUILD)/user/libspt/parts.a: $(LIBSPT_PARTS)
	@$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/libspt.o: $(LIBSPT_API) $(BUILD)/user/libspt/parts.a
	$(CC) -r -o $@ $^ -liberty
	$(OBJCOPY) --wildcard --keep-global-symbol='spt_*' $@

$(BUILD)/libspt.a: $(BUILD)/libspt.o
	$(AR) rcs $@ $<

$(BUILD)/$(LIBSPT_SONAME): $(BUILD)/libspt.o
	$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,defs -o $@ $< $(LIBSPT_LIBS)

$(BUILD)/libspt.so: $(BUILD)/$(LIBSPT_SONAME)
	ln -sf $(<F) $@

install-library: library
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" include/spt.h include/simple-pt.h
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/libspt.a $(BUILD)/$(LIBSPT_SONAME)
	ln -sf $(LIBSPT_SONAME) "$(DESTDIR)$(LIBDIR)/libspt.so"

-include $(LIBSPT_API:.o=.d)
