#include "planner/functions/functions.h"

#include "planner/functions/families.h"
#include "planner/functions/signature.h"
#include "planner/functions/types.h"

namespace penstock::planner {

std::string Arguments::NameText() const { return name_[0] >= 'A' ? name_ : Quoted(name_); }

std::string Arguments::PlaceText(size_t index) const {
  return "argument " + std::to_string(index + 1) + " of " + name_;
}

const Clause* Arguments::FindClause(const std::string& name) const {
  const auto found = clauses_.find(name);
  return found == clauses_.end() ? nullptr : &found->second;
}

ExpressionPtr Arguments::Boolean(size_t index) const {
  const Type type = values_[index]->type;
  if (type.id != TypeId::kBoolean && type.id != TypeId::kNull) {
    throw Error(name_ + " takes a condition, but " + ToString(*values_[index]) + " is " + type.ToString());
  }
  return Cast(values_[index], Type::kBoolean);
}

ExpressionPtr Arguments::Number(size_t index) const {
  if (values_[index]->type.id == TypeId::kNull) return Cast(values_[index], Type::kInt);
  if (!values_[index]->type.IsNumeric())
    Refuse("numbers", name_ == "+" && values_[index]->type.IsText() ? "|| joins strings" : "");
  return values_[index];
}

ExpressionPtr Arguments::String(size_t index) const {
  const Type type = values_[index]->type;
  if (!type.IsText() && type.id != TypeId::kNull) {
    throw Error(
        PlaceText(index) + " must be a string, but " + ToString(*values_[index]) + " is " + type.ToString(),
        "CAST(... AS STRING) makes one");
  }
  return Cast(values_[index], Type::kString);
}

ExpressionPtr Arguments::Integer(size_t index) const {
  const ExpressionPtr& value = values_[index];
  if (value->type.id == TypeId::kNull) return Cast(value, Type::kInt);
  if (!value->type.IsInteger()) {
    throw Error(PlaceText(index) + " must be an integer, but " + ToString(*value) + " is " +
                value->type.ToString());
  }
  return value;
}

ExpressionPtr Arguments::Double(size_t index) const { return Cast(Number(index), Type::kDouble); }

const std::string& Arguments::StringConstant(size_t index) const {
  const auto* value = std::get_if<std::string>(&values_[index]->value);
  if (value == nullptr || !values_[index]->type.IsText())
    throw Error(PlaceText(index) + " must be a constant string");
  return *value;
}

Arguments Arguments::Or(size_t index, ExpressionPtr value) const {
  Arguments completed = *this;
  if (index == size()) completed.values_.push_back(std::move(value));
  return completed;
}

int64_t Arguments::IntegerConstant(size_t index) const {
  const auto* value = std::get_if<int64_t>(&values_[index]->value);
  if (value == nullptr || !values_[index]->type.IsInteger()) {
    throw Error(PlaceText(index) + " must be a constant integer");
  }
  return *value;
}

Expressions Arguments::Unified(Expressions values) const {
  Type common;
  for (const ExpressionPtr& value : values) {
    const std::optional<Type> wider = CommonType(common, value->type);
    if (!wider) {
      throw Error(NameText() + " cannot mix " + common.ToString() + " and " + value->type.ToString(),
                  "CAST one of them to the other's type");
    }
    common = *wider;
  }
  for (ExpressionPtr& value : values) value = Cast(value, common);
  return values;
}

void Arguments::Refuse(const std::string& wanted, const std::string& hint) const {
  std::string given;
  for (const ExpressionPtr& value : values_) given += (given.empty() ? "" : " and ") + value->type.ToString();
  throw Error(NameText() + " takes " + wanted + ", not " + given, hint);
}

void CheckStringSize(size_t bytes) {
  constexpr size_t kMostMebibytes = 16;
  if (bytes > kMostMebibytes << 20)
    throw Error("the result would be longer than " + std::to_string(kMostMebibytes) + " MiB");
}

ExpressionPtr internal::Resolve(const Arguments& arguments, const Signature& signature,
                                const Traits& traits) {
  PENSTOCK_CHECK(arguments.size() == signature.parameters.size());
  Expressions values;
  bool fallible = traits.fallible;
  for (size_t i = 0; i < arguments.size(); ++i) {
    values.push_back(signature.parameters[i](arguments, i));
    fallible |= (signature.pattern_mask >> i & 1) != 0 && !values.back()->IsLiteral();
  }
  return MakeCall(
      {.name = arguments.name(),
       .type = traits.type.value_or(signature.result),
       .kernel = signature.kernel,
       .nulls = signature.gives_null ? Operation::Nulls::kAlways : Operation::Nulls::kIfAnyArgument,
       .fallible = fallible},
      std::move(values));
}

std::span<const Function> NamedFunctions() {
  static const std::vector<Function> all = [] {
    std::vector<Function> functions;
    for (const std::span<const Function> family :
         {changing::Functions(), choices::Functions(), collections::Functions(), encodings::Functions(),
          json::Functions(), maths::Functions(), regexps::Functions(), strings::Functions(),
          time_text::Functions(), times::Functions()})
      functions.insert(functions.end(), family.begin(), family.end());
    return functions;
  }();
  return all;
}

const Function* FindFunction(std::string_view name) {
  for (const std::span<const Function> table : {Operators(), NamedFunctions()}) {
    for (const Function& function : table) {
      if (function.name == name) return &function;
    }
  }
  return nullptr;
}

ExpressionPtr CallFunction(std::string_view name, Expressions arguments, Clauses clauses) {
  const auto& [found_name, least, most, resolve, known_clauses] = *FindFunction(name);
  for (const auto& [clause, content] : clauses) {
    if (known_clauses.find(clause) == std::string_view::npos)
      throw Error(std::string(name) + " does not take " + clause);
  }
  if (arguments.size() < least || arguments.size() > most) {
    std::string wanted = std::to_string(least);
    if (most != least)
      wanted +=
          most == kAnyNumber ? " or more" : (most == least + 1 ? " or " : " to ") + std::to_string(most);
    throw Error(std::string(name) + " takes " + wanted + (most == 1 ? " argument" : " arguments") +
                " here, not " + std::to_string(arguments.size()));
  }
  return resolve({std::string(name), std::move(arguments), std::move(clauses)});
}

ExpressionPtr OnlyIf(ExpressionPtr condition, ExpressionPtr value) {
  return CallFunction("CASE", {std::move(condition), std::move(value), NullLiteral()});
}

}  // namespace penstock::planner
