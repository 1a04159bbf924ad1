# SPDX-License-Identifier: GPL-2.0 OR MIT

$(BUILD)/selftests/tools/opencsd-decode: private LIBS += -lopencsd_c_api -lopencsd
$(BUILD)/selftests/tools/etm-encode: $(BUILD)/plugin/plugin/guest-arm64.o
