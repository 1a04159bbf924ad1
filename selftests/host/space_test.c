// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Address spaces and their copies, against an array that has an entry for each address. */
#include "harness.h"

#include "lib/image/space.h"

#define SIZE	  64
#define NR_SPACES 8
#define ROUNDS	  3000

struct model {
	struct space space;
	struct code_file *file[SIZE];
	u64 offset[SIZE];
};

static u64 pick(u64 limit)
{
	static unsigned int seed = 1;

	return rand_r(&seed) % limit;
}

static void map_some(struct model *model)
{
	static struct code_file files[3];
	u64 start = pick(SIZE), size = 1 + pick(pick(20) ? 4 : SIZE);
	struct mapping mapping = { start, min(start + size, (u64)SIZE), start + pick(2), "",
				   &files[pick(ARRAY_SIZE(files))] };

	space_map(&model->space, mapping);
	for (u64 at = start; at < mapping.end; at++) {
		model->file[at] = mapping.file;
		model->offset[at] = mapping.offset + at - start;
	}
}

static bool agrees(const struct model *model)
{
	for (u64 at = 0; at < SIZE; at++) {
		const struct mapping *mapping = space_find(&model->space, at);

		if (mapping ? mapping->file != model->file[at] ||
				      mapping->offset + at - mapping->start != model->offset[at] :
			      !!model->file[at])
			return false;
	}
	return true;
}

/* What @known has, with the changes since, must be what @model has. */
static bool changes_suffice(const struct model *model, const struct model *known)
{
	struct model result = *known;

	for (const struct mapping *mapping = space_changed_from(&model->space, &known->space, 0);
	     mapping; mapping = space_changed_from(&model->space, &known->space, mapping->end))
		for (u64 at = mapping->start; at < mapping->end; at++) {
			result.file[at] = mapping->file;
			result.offset[at] = mapping->offset + at - mapping->start;
		}
	for (u64 at = 0; at < SIZE; at++)
		if (model->file[at] &&
		    (result.file[at] != model->file[at] || result.offset[at] != model->offset[at]))
			return false;
	return true;
}

/* NOLINTBEGIN(bugprone-suspicious-semicolon): ASSERT ends in a loop with an optional body */
TEST(a_change_to_one_copy_leaves_the_others)
{
	struct model models[NR_SPACES] = {};

	for (int round = 0; round < ROUNDS; round++) {
		struct model *model = &models[pick(NR_SPACES)], *other = &models[pick(NR_SPACES)];

		if (model != other && !pick(8)) {
			space_free(&model->space);
			*model = *other;
			space_copy(&model->space, &other->space);
		}
		map_some(model);
		ASSERT_TRUE(agrees(model) && agrees(other));
		ASSERT_TRUE(changes_suffice(model, other));
	}
	for (int i = 0; i < NR_SPACES; i++)
		space_free(&models[i].space);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN
