// Statements, and the names of what they create or use.

#include <string>
#include <utility>
#include <vector>
#include "dsl/tree_builder.h"

namespace penstock::dsl {

std::vector<Name> TreeBuilder::Build(Sql::NameListContext* context) {
  return context != nullptr ? BuildEach(context->name()) : std::vector<Name>();
}

Name TreeBuilder::Build(Sql::ObjectNameContext* context) {
  std::vector<Name> parts = BuildEach(context->name());
  const size_t count = parts.size();
  if (count == 2 && parts[0].text == kSystemSchema)
    return {.text = parts[0].text + "." + parts[1].text, .position = Whole(context)};
  if (count > 3 || (count == 3 && parts[0].text != "default_catalog") ||
      (count >= 2 && parts[count - 2].text != "default_database")) {
    throw SyntaxError(
        "catalogs and databases are not supported", Whole(context),
        "all tables and views share one namespace; a name with a dot in it goes in back quotes");
  }
  return std::move(parts.back());
}

Statement::Body TreeBuilder::BuildBody(Context* context) {
  if (auto* run = As<Sql::RunContext>(context)) return Build(run);
  if (auto* table = As<Sql::CreateTableContext>(context)) return Build(table);
  if (auto* view = As<Sql::CreateViewContext>(context)) return Build(view);
  if (auto* drop = As<Sql::DropContext>(context)) {
    return Drop{.kind = drop->view != nullptr ? Drop::Kind::kView : Drop::Kind::kTable,
                .name = Build(drop->objectName()),
                .temporary = drop->temporary != nullptr,
                .if_exists = drop->ifExists != nullptr};
  }
  if (auto* set = As<Sql::SetContext>(context)) {
    return set->option() != nullptr ? Set{Build(set->option())} : Set{};
  }
  if (auto* reset = As<Sql::ResetOptionContext>(context)) {
    return reset->STRING() != nullptr ? Reset{ReadName(Last(reset))} : Reset{};
  }
  if (auto* show = As<Sql::ShowContext>(context)) {
    if (show->jobs != nullptr) return Show{Show::Kind::kJobs};
    return Show{show->views != nullptr ? Show::Kind::kViews : Show::Kind::kTables};
  }
  if (auto* show = As<Sql::ShowCreateContext>(context)) {
    return ShowCreate{.name = Build(show->objectName()), .view = show->view != nullptr};
  }
  if (auto* describe = As<Sql::DescribeContext>(context)) {
    if (describe->STRING() != nullptr) return DescribeJob{ReadName(Last(describe))};
    return Describe{Build(describe->objectName())};
  }
  if (auto* analyze = As<Sql::AnalyzeContext>(context)) {
    Statement::Body body;
    auto& subject = body.emplace<Analyze>().subject;
    if (analyze->query() != nullptr) subject = Build(analyze->query());
    if (analyze->query() == nullptr) subject = ReadName(Last(analyze));
    return body;
  }
  auto* stop = As<Sql::StopJobContext>(context);
  return StopJob{.job = ReadName(At(stop->STRING())), .drain = stop->drain != nullptr};
}

Statement::Body TreeBuilder::Build(Sql::RunContext* context) {
  const auto explained_if_asked = [&](auto subject) -> Statement::Body {
    if (context->explain == nullptr) return subject;
    Statement::Body body;
    body.emplace<Explain>().subject = std::move(subject);
    return body;
  };
  if (context->query() != nullptr) return explained_if_asked(Build(context->query()));
  return explained_if_asked(Build(context->insert()));
}

Insert TreeBuilder::Build(Sql::InsertContext* context) {
  Insert insert;
  insert.position = Whole(context);
  insert.table = Build(context->objectName());
  insert.overwrite = context->overwrite != nullptr;
  insert.columns = Build(context->nameList());
  insert.query = Build(context->query());
  return insert;
}

std::string TreeBuilder::Definition(const Context* context, const Context* omitted) const {
  std::string text(First(context).text);
  for (const Token* token = &First(context) + 1; token <= &Last(context); ++token) {
    if (omitted != nullptr && token >= &First(omitted) && token <= &Last(omitted)) continue;
    const Token& previous = token[-1];
    if (token->offset != previous.offset + previous.position.length) text += ' ';
    text += token->text;
  }
  return text;
}

CreateView TreeBuilder::Build(Sql::CreateViewContext* context) {
  CreateView view;
  view.name = Build(context->objectName());
  view.temporary = context->temporary != nullptr;
  view.if_not_exists = context->ifNotExists() != nullptr;
  view.columns = Build(context->nameList());
  view.comment = Build(context->comment());
  view.query = Build(context->query());
  view.definition = Definition(context, context->ifNotExists());
  return view;
}

CreateTable TreeBuilder::Build(Sql::CreateTableContext* context) {
  CreateTable table;
  table.name = Build(context->objectName());
  table.temporary = context->temporary != nullptr;
  table.if_not_exists = context->ifNotExists() != nullptr;
  for (Context* element : context->tableElement()) {
    if (auto* column = As<Sql::ColumnContext>(element)) {
      table.columns.push_back(Build(column));
      if (column->primaryKey() != nullptr) SetPrimaryKey(table, column, {table.columns.back().name});
    } else if (auto* key = As<Sql::TableKeyContext>(element)) {
      SetPrimaryKey(table, key, Build(key->nameList()));
    } else {
      if (table.watermark) throw SyntaxError("a table can have only one watermark", Whole(element));
      auto* watermark = As<Sql::WatermarkContext>(element);
      Name name = Build(watermark->name());
      Expression expression = Build(watermark->expression());
      table.watermark = {Whole(element), std::move(name), std::move(expression)};
    }
  }
  table.comment = Build(context->comment());
  table.options = BuildEach(context->option());
  table.definition = Definition(context, context->ifNotExists());
  return table;
}

template <typename Element>
void TreeBuilder::SetPrimaryKey(CreateTable& table, Element* element, std::vector<Name> columns) {
  const Position position = Whole(element->primaryKey());
  if (table.primary_key) {
    throw SyntaxError("a table can have only one primary key", position,
                      "a key of several columns is written PRIMARY KEY (a, b) NOT ENFORCED");
  }
  if (element->notEnforced() == nullptr) {
    throw SyntaxError("an enforced primary key is not supported", position, "add NOT ENFORCED");
  }
  table.primary_key = {position, std::move(columns)};
}

ColumnDefinition TreeBuilder::Build(Sql::ColumnContext* context) {
  ColumnDefinition column = {.name = Build(context->name())};
  column.comment = Build(context->comment());
  if (context->expression() != nullptr) {
    column.kind = ColumnDefinition::Kind::kComputed;
    column.expression = Build(context->expression());
    return column;
  }
  column.type = Build(context->typeName());
  if (auto* metadata = context->metadata()) {
    column.kind = ColumnDefinition::Kind::kMetadata;
    if (metadata->STRING() != nullptr) column.metadata_key = ReadName(At(metadata->STRING()));
    column.is_virtual = metadata->isVirtual != nullptr;
  }
  return column;
}

std::string TreeBuilder::Build(Sql::CommentContext* context) {
  return context != nullptr ? ReadName(Last(context)).text : "";
}

Option TreeBuilder::Build(Sql::OptionContext* context) {
  return {ReadName(At(context->key)), ReadName(At(context->value))};
}

}  // namespace penstock::dsl
