// The names of types.

#include <fmt/core.h>
#include <algorithm>
#include <string>
#include <utility>
#include <vector>
#include "dsl/tree_builder.h"

namespace penstock::dsl {

TypeName TreeBuilder::Build(Sql::TypeNameContext* context) {
  const std::vector<Sql::TypeSuffixContext*> suffixes = context->typeSuffix();
  const auto collections = std::ranges::count_if(suffixes, [](auto* suffix) { return suffix->collection; });
  const Descent descent(*this, context, 1 + static_cast<size_t>(collections));
  TypeName type = Build(context->baseType());
  for (auto* suffix : suffixes) {
    if (suffix->collection == nullptr) {
      type.not_null = suffix->notNull != nullptr;
      continue;
    }
    TypeName collection = {.name = std::string(First(suffix).upper), .position = Between(context, suffix)};
    collection.elements.push_back(std::move(type));
    type = std::move(collection);
  }
  return type;
}

TypeName TreeBuilder::Build(Sql::BaseTypeContext* context) {
  TypeName type = {.name = std::string(First(context).upper), .position = Whole(context)};
  if (auto* row = As<Sql::RowTypeContext>(context)) {
    for (auto* field : row->rowField()) {
      type.field_names.push_back(Build(field->name()));
      type.elements.push_back(Build(field->typeName()));
    }
  } else if (auto* interval = As<Sql::IntervalTypeContext>(context)) {
    const std::vector<Expression> units = BuildEach(interval->intervalUnits()->timeUnit());
    type.name += " " + units.front().text + (units.size() > 1 ? " TO " + units.back().text : "");
  } else {
    auto* named = As<Sql::NamedTypeContext>(context);
    type.name = CanonicalName(named);
    if (auto* arguments = named->typeArguments()) {
      for (auto* parameter : arguments->INTEGER())
        type.parameters.push_back(ReadTypeParameter(At(parameter)));
      type.elements = BuildEach(arguments->typeName());
    }
  }
  return type;
}

std::string TreeBuilder::CanonicalName(Sql::NamedTypeContext* context) const {
  std::string name(First(context).upper);
  if (auto* second = context->typeWord()) name += fmt::format(" {}", First(second).upper);
  if (name == "DOUBLE PRECISION") name = "DOUBLE";
  if (name == "CHAR VARYING" || name == "CHARACTER VARYING") name = "VARCHAR";
  if (auto* zone = context->timeZone()) {
    if (name != "TIMESTAMP" && name != "TIME") {
      throw SyntaxError("only TIME and TIMESTAMP can have a time zone", Whole(zone));
    }
    if (zone->without == nullptr) name += zone->local != nullptr ? "_LTZ" : "_TZ";
  }
  return name;
}

}  // namespace penstock::dsl
