// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dwarf.h>

#include "lib/image/dwarf-sections.h"
#include "lib/image/dwarf-units.h"

/* Damaged DWARF may have entries that refer to each other. */
#define MAX_REFERENCES 16
#define MAX_NESTING    32

struct entries {
	VEC(Dwarf_Die) list;
};

static bool follow(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die target;

	if (!dwarf_formref_die(dwarf_attr(entry, name, &attribute), &target))
		return false;
	*entry = target;
	return true;
}

/* A DWARF entry has no link to its parent, so the path to it is searched from the root. */
static Dwarf_Die *child_towards(struct origin_finder *finder, Dwarf_Die *parent,
				const Dwarf_Die *target)
{
	void **slot = table_slot(&finder->children, &parent->addr, sizeof(parent->addr));
	struct entries *children = *slot;
	Dwarf_Die child;
	size_t before;

	if (!children) {
		*slot = children = xcalloc(1, sizeof(*children));
		for (int end = dwarf_child(parent, &child); !end;
		     end = dwarf_siblingof(&child, &child))
			*vec_push(&children->list) = child;
	}
	before = vec_partition_point(&children->list, item, item->addr <= target->addr);
	return before ? &children->list.items[before - 1] : NULL;
}

/* Names anonymous scopes as the demangler does. */
static const char *name_of_scope(Dwarf_Die *scope)
{
	const char *name = dwarf_text_of(scope, DW_AT_name);

	switch (dwarf_tag(scope)) {
	case DW_TAG_namespace:
		return name ?: "(anonymous namespace)";
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		return name ?: "{lambda}";
	default:
		return name;
	}
}

/* Builds a qualified name, since gcc gives no linkage name to C++ functions local to a unit. */
static char *qualify(struct origin_finder *finder, Dwarf_Die entry, const char *name)
{
	Dwarf_Die root, *scope = &root;
	char *text = NULL;

	for (int i = 0; i < MAX_REFERENCES; i++)
		if (!follow(&entry, DW_AT_abstract_origin) && !follow(&entry, DW_AT_specification))
			break;
	if (!dwarf_diecu(&entry, &root, NULL, NULL))
		return NULL;
	switch (dwarf_srclang(&root)) {
	case DW_LANG_C:
	case DW_LANG_C89:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_Go:
		return NULL;
	default:
		break;
	}
	for (int i = 0; i < MAX_NESTING; i++) {
		scope = child_towards(finder, scope, &entry);
		if (!scope || scope->addr == entry.addr)
			break;
		if (name_of_scope(scope))
			xappendf(&text, "%s::", name_of_scope(scope));
	}
	if (text)
		xappendf(&text, "%s", name);
	return text;
}

struct source_origin *origin_find(struct origin_finder *finder, struct source_unit *unit,
				  Dwarf_Die *copy)
{
	struct source_origin *origin;
	Dwarf_Die entry = *copy;
	void **slot;

	follow(&entry, DW_AT_abstract_origin);
	slot = table_slot(&finder->origins, &entry.addr, sizeof(entry.addr));
	if (*slot)
		return *slot;
	*slot = origin = xcalloc(1, sizeof(*origin));
	*vec_push(&unit->origins) = origin;
	origin->name = dwarf_text_of(&entry, DW_AT_name);
	origin->linker_name = dwarf_text_of(&entry, DW_AT_linkage_name) ?:
				      dwarf_text_of(&entry, DW_AT_MIPS_linkage_name);
	origin->line = (int)dwarf_number_of(&entry, DW_AT_decl_line);
	if (origin->name && !origin->linker_name)
		origin->qualified_name = qualify(finder, entry, origin->name);
	return origin;
}

void origin_finder_free(struct origin_finder *finder)
{
	table_free(&finder->origins, NULL);
	table_free(&finder->children, vec_destroy);
}
