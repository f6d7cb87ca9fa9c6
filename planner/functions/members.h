#pragma once

#include "planner/functions/functions.h"

// Making an ARRAY, a MAP or a ROW of its members, and reading one of them. These throw as Arguments does.
namespace penstock::planner {

ExpressionPtr NewArray(const Arguments& arguments);
ExpressionPtr NewMap(const Arguments& arguments);
ExpressionPtr NewRow(const Arguments& arguments);

// The member of `nested` at `place`, which counts from 1.
ExpressionPtr MemberOf(const ExpressionPtr& nested, Type type, const ExpressionPtr& place);
// nested[place, key or name]
ExpressionPtr Subscript(const Arguments& arguments);

ExpressionPtr FieldAt(const ExpressionPtr& row, size_t index);
// Throws unless `row` is a ROW with that field.
ExpressionPtr FieldNamed(const ExpressionPtr& row, const std::string& name);

}  // namespace penstock::planner
