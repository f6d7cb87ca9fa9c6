#include "planner/logical/fingerprint.h"

#include <xxhash.h>

#include <bit>
#include <string>

namespace penstock::planner {
namespace {

// It spells each kind out, since the order of an enumeration or a variant is free to change.
class Description {
 public:
  const std::string& text() const { return text_; }

  void Add(const Relation& relation) {
    text_ += '(';
    std::visit([&](const auto& node) { AddNode(node, relation); }, relation.node);
    for (const RelationColumn& column : relation.columns) {
      if (column.used) Word(column.type.ToString() + (column.nullable ? "?" : ""));
    }
    for (const RelationPtr& input : relation.inputs) Add(*input);
    text_ += ')';
  }

 private:
  void Word(const std::string& word) { text_ += word + ';'; }
  void Numbers(auto... numbers) { (Word(std::to_string(static_cast<int64_t>(numbers))), ...); }

  void AddNode(const auto& /*other*/, const Relation& /*relation*/) {}
  void AddNode(const Filter& filter, const Relation& /*relation*/) {
    Word("where " + ToString(*filter.condition));
  }
  void AddNode(const Expand& expand, const Relation& /*relation*/) {
    Word("repeat " + ToString(*expand.count));
  }
  void AddNode(const Project& project, const Relation& relation) {
    for (size_t i = 0; i < project.values.size(); ++i) {
      if (relation.columns[i].used) Word(ToString(*project.values[i]));
    }
  }
  void AddNode(const Windowing& windowing, const Relation& relation) {
    const Windows& windows = relation.window.value();
    Word("windows");
    Numbers(windowing.time_column, windows.size_ms, windows.slide_ms, windows.offset_ms, windows.cumulative);
  }
  void AddNode(const Aggregate& aggregate, const Relation& relation) {
    Word("group");
    Numbers(aggregate.key_count);
    const size_t first = relation.columns.size() - aggregate.reductions.size();
    for (size_t i = 0; i < aggregate.reductions.size(); ++i) {
      const engine::Reduction& reduction = aggregate.reductions[i];
      if (!relation.columns[first + i].used) continue;
      Word(relation.columns[first + i].name);
      Numbers(reduction.argument.value_or(SIZE_MAX), reduction.distinct,
              std::bit_cast<int64_t>(reduction.fraction));
    }
  }
  void AddNode(const TopN& top, const Relation& /*relation*/) {
    Word("rank");
    Numbers(top.key_count, top.limit);
    for (const engine::ColumnOrder& key : top.order.columns)
      Numbers(key.column, key.descending, key.nulls_first);
  }
  void AddNode(const WindowJoin& join, const Relation& /*relation*/) { AddJoin("join", join); }
  void AddNode(const ExternalJoin& join, const Relation& /*relation*/) { AddJoin("look up", join); }
  void AddJoin(const std::string& word, const ResolvedJoin& join) {
    Word(engine::JoinForm{join.kind}.Prefix() + word +
         (join.condition ? " " + ToString(*join.condition) : ""));
    Numbers(join.key_count);
  }

  std::string text_;
};

}  // namespace

uint64_t Fingerprint(const Relation& relation, const TimeZone& zone) {
  Description description;
  description.Add(relation);
  const std::string text = description.text() + (zone.is_utc() ? "" : zone.name());
  return XXH3_64bits(text.data(), text.size());
}

}  // namespace penstock::planner
