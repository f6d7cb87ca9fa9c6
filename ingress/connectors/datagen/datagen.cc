#include "ingress/connectors/datagen/datagen.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cmath>
#include <limits>
#include <random>

#include "engine/base/value_text.h"
#include "engine/runtime/engine.h"
#include "ingress/connectors/source_thread.h"
#include "ingress/formats/text_fields.h"
#include "ingress/storage/packing.h"

namespace penstock::ingress {
namespace {

constexpr int64_t kMostInteger = std::numeric_limits<int64_t>::max();

// SplitMix64: the standard engines take longer to seed than a small batch takes to fill.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }
  // From 0 up to but excluding 1.
  double Fraction() { return static_cast<double>(Next() >> 11) * 0x1p-53; }
  // Both bounds included.
  Int128 Between(Int128 least, Int128 greatest) {
    const UInt128 count = static_cast<UInt128>(greatest) - static_cast<UInt128>(least) + 1;
    const UInt128 low = Next();
    const UInt128 step =
        count <= UInt128{1} << 64 ? low * count >> 64 : (UInt128{Next()} << 64 | low) % count;
    return static_cast<Int128>(static_cast<UInt128>(least) + step);
  }

 private:
  uint64_t state_;
};

// Consecutive rows, which one worker makes.
struct Batch {
  uint64_t first_row;
  size_t rows;
  EventTime now;
  uint64_t seed;
};

// How one column's values are made, from its 'fields.NAME.*' options.
class Generator {
 public:
  Generator(const Column& column, const engine::Field& field, Options& options)
      : field_(field), prefix_("fields." + column.name + ".") {
    if (column.type.IsNested())
      throw Error("datagen cannot fill column " + Quoted(column.name) + " of type " + column.type.ToString(),
                  "compute it from other columns, as in ARRAY[a, b]");
    is_sequence_ = options.Choice(prefix_ + "kind", {"random", "sequence"}) == 1U;
    if (is_sequence_) {
      ReadSequence(options);
    } else {
      ReadRandom(options);
    }
  }

  // How many rows it can fill, if that has a limit.
  std::optional<uint64_t> row_limit() const {
    if (!is_sequence_) return std::nullopt;
    return static_cast<uint64_t>(std::min<Int128>(greatest_ - least_ + 1, kMostInteger));
  }
  size_t most_text_bytes() const {
    return field_.type.IsText() && !is_sequence_ ? static_cast<size_t>(greatest_) : 0;
  }

  void Fill(const Batch& batch, Random& random, engine::BundleBuilder& builder) const {
    for (size_t row = 0; row < batch.rows; ++row) {
      std::byte* record = builder.record(row);
      if (null_rate_ > 0 && random.Fraction() < null_rate_) {
        StoreNull(field_, record);
        continue;
      }
      ClearNull(field_, record);
      if (is_sequence_) {
        StoreNumber(static_cast<int64_t>(least_ + batch.first_row + row), record, builder.texts());
      } else {
        StoreRandom(batch.now, random, record, builder.texts());
      }
    }
  }

 private:
  void CheckOrder(Options& options, bool ordered, const std::string& low, const std::string& high) const {
    if (ordered) return;
    const std::string key = prefix_ + (options.String(prefix_ + low) ? low : high);
    options.Refuse(key, "'" + prefix_ + low + "' must not be greater than '" + prefix_ + high + "'");
  }

  void ReadSequence(Options& options) {
    const Type type = field_.type;
    if (!type.IsNumeric() && !type.IsText()) {
      options.Refuse(prefix_ + "kind", "a column of type " + type.ToString() + " cannot be a sequence",
                     "make a BIGINT sequence and compute the column from it");
    }
    IntRange range = RangeOf(type);
    if (type.id == TypeId::kDecimal) {
      range.greatest =
          static_cast<int64_t>(std::min<Int128>(PowerOfTen(type.precision - type.scale) - 1, kMostInteger));
      range.least = -range.greatest;
    }
    const std::optional<int64_t> start = options.Integer(prefix_ + "start", range.least, range.greatest);
    const std::optional<int64_t> end = options.Integer(prefix_ + "end", range.least, range.greatest);
    if (!start || !end) {
      options.Refuse(prefix_ + "kind", "a sequence needs '" + prefix_ + "start' and '" + prefix_ + "end'");
    }
    least_ = *start;
    greatest_ = *end;
    CheckOrder(options, least_ <= greatest_, "start", "end");
  }

  void ReadRandom(Options& options) {
    const Type type = field_.type;
    const std::string key = prefix_ + "null-rate";
    null_rate_ = options.Number(key).value_or(0);
    if (null_rate_ < 0 || null_rate_ > 1) options.Refuse(key, "'" + key + "' must be from 0 to 1");
    if (null_rate_ > 0 && !field_.nullable())
      options.Refuse(key, "'" + key + "' is set, but the column is NOT NULL");
    if (type.IsText()) ReadLength(options);
    if (type.IsTimestamp()) {
      greatest_ = options.Duration(prefix_ + "max-past").value_or(std::chrono::milliseconds(0)).count();
    }
    if (type.IsInteger()) {
      const IntRange range = RangeOf(type);
      least_ = options.Integer(prefix_ + "min", range.least, range.greatest).value_or(range.least);
      greatest_ = options.Integer(prefix_ + "max", range.least, range.greatest).value_or(range.greatest);
    }
    if (type.id == TypeId::kDecimal) {
      least_ = ReadBound(options, "min", [&](std::string_view text) {
                 return ParseDecimal(text, type);
               }).value_or(0);
      greatest_ = ReadBound(options, "max", [&](std::string_view text) {
                    return ParseDecimal(text, type);
                  }).value_or(PowerOfTen(type.precision) - 1);
    }
    if (type.IsReal()) {
      const double most =
          type.id == TypeId::kFloat ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
      const auto parse = [&](std::string_view text) {
        const std::optional<double> value = ParseDouble(text);
        return value && std::abs(*value) <= most ? value : std::nullopt;
      };
      least_real_ = ReadBound(options, "min", parse).value_or(0);
      greatest_real_ = ReadBound(options, "max", parse).value_or(most);
    }
    CheckOrder(options, least_ <= greatest_ && least_real_ <= greatest_real_, "min", "max");
  }

  template <typename Parse>
  std::invoke_result_t<Parse, std::string_view> ReadBound(Options& options, const char* name,
                                                          const Parse& parse) const {
    const std::string key = prefix_ + name;
    const std::optional<std::string> text = options.String(key);
    if (!text) return std::nullopt;
    const auto value = parse(*text);
    if (!value)
      options.Refuse(key, "'" + key + "' must be a " + field_.type.ToString() + ", not " + Quoted(*text));
    return value;
  }

  void ReadLength(Options& options) {
    constexpr int64_t kDefaultLength = 100, kMostLength = 1 << 20;
    const int64_t declared = std::min<int64_t>(field_.type.precision, kMostLength);
    const bool fixed = field_.type.id == TypeId::kChar;
    greatest_ =
        options.Integer(prefix_ + "length", fixed ? declared : 1, declared == 0 ? kMostLength : declared)
            .value_or(declared == 0 ? kDefaultLength : declared);
    const bool varies = options.Boolean(prefix_ + "var-len").value_or(false);
    if (varies && fixed) options.Refuse(prefix_ + "var-len", "the length of a CHAR column cannot vary");
    least_ = varies ? 1 : greatest_;
  }

  void StoreReal(double value, std::byte* at) const {
    if (field_.type.id == TypeId::kFloat) {
      engine::StoreUnaligned(at, static_cast<float>(value));
    } else {
      engine::StoreUnaligned(at, value);
    }
  }

  void StoreNumber(int64_t value, std::byte* record, engine::TextArena& texts) const {
    std::byte* at = record + field_.offset;
    if (field_.type.IsInteger()) {
      StoreInteger(field_, value, record);
    } else if (field_.type.IsReal()) {
      StoreReal(static_cast<double>(value), at);
    } else if (field_.type.IsText()) {
      std::array<char, 20> digits;
      const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
      engine::StoreUnaligned(at, texts.Copy({digits.data(), end}));
    } else {
      engine::StoreUnaligned(at, value * PowerOfTen(field_.type.scale));
    }
  }

  engine::Text RandomText(Random& random, engine::TextArena& texts) const {
    const auto length = static_cast<size_t>(random.Between(least_, greatest_));
    std::array<char, engine::Text::kInlineBytes> brief;
    char* text = length <= brief.size() ? brief.data() : texts.Allocate(length);
    uint64_t bits = 0;
    for (size_t i = 0; i < length; ++i, bits >>= 4) {
      if (i % 16 == 0) bits = random.Next();
      text[i] = "0123456789abcdef"[bits & 15];
    }
    return engine::Text({text, length});
  }

  void StoreRandom(EventTime now, Random& random, std::byte* record, engine::TextArena& texts) const {
    const Type type = field_.type;
    std::byte* at = record + field_.offset;
    if (type.IsInteger()) {
      StoreInteger(field_, static_cast<int64_t>(random.Between(least_, greatest_)), record);
    } else if (type.IsTimestamp()) {
      StoreInteger(field_, now - static_cast<int64_t>(random.Between(0, greatest_)), record);
    } else if (type.IsReal()) {
      // The difference of the bounds could overflow.
      const double share = random.Fraction();
      StoreReal(std::clamp(least_real_ * (1 - share) + greatest_real_ * share, least_real_, greatest_real_),
                at);
    } else if (type.IsText()) {
      engine::StoreUnaligned(at, RandomText(random, texts));
    } else if (type.id == TypeId::kDecimal) {
      engine::StoreUnaligned(at, random.Between(least_, greatest_));
    } else if (type.id == TypeId::kDate) {
      StoreInteger(field_, FloorDivide(now, kMillisPerDay), record);
    } else {
      *at = static_cast<std::byte>(random.Next() & 1);
    }
  }

  engine::Field field_;
  std::string prefix_;
  bool is_sequence_ = false;
  double null_rate_ = 0;
  // Of the sequence, the unscaled number, a string's length or a timestamp's age.
  Int128 least_ = 0;
  Int128 greatest_ = 0;
  double least_real_ = 0;
  double greatest_real_ = 0;
};

struct Recipe {
  engine::LayoutPtr layout;
  std::vector<Generator> generators;
  uint64_t rows_per_second = 0;
  std::optional<uint64_t> row_limit;
  size_t row_bytes = 1;

  engine::Decoded Make(const Batch& batch, memory::Pool& pool) const {
    engine::BundleBuilder builder(layout, {&pool});
    builder.Append(batch.rows);
    Random random(batch.seed);
    for (const Generator& generator : generators) generator.Fill(batch, random, builder);
    return {.bundle = builder.Finish(), .line_count = batch.rows};
  }
};

size_t RowsPerBatch(const Recipe& recipe, const engine::Engine& engine) {
  constexpr uint64_t kBatchesPerSecond = 100;
  constexpr size_t kMostBatchBytes = 1 << 20;
  const size_t most_bytes = std::min(kMostBatchBytes, engine.in_flight_bytes() / 4);
  return std::max<size_t>(
      1, std::min<size_t>({recipe.rows_per_second / kBatchesPerSecond, most_bytes / recipe.row_bytes,
                           std::max(engine.config().bundle_rows, engine::kBatchRows)}));
}

void Generate(const std::shared_ptr<const Recipe>& recipe, uint64_t made, Pump& pump) {
  using std::chrono::duration_cast;
  // After a stall it makes up for this much lost time at most.
  constexpr std::chrono::seconds kMostArrears{1};
  const size_t batch_rows = RowsPerBatch(*recipe, pump.engine());
  const auto interval = duration_cast<Instant::duration>(std::chrono::duration<double>(
      static_cast<double>(batch_rows) / static_cast<double>(recipe->rows_per_second)));
  const uint64_t limit = recipe->row_limit.value_or(UINT64_MAX);
  std::random_device entropy;
  Random seeds(uint64_t{entropy()} << 32 | entropy());

  Instant due = std::chrono::steady_clock::now();
  while (made < limit) {
    pump.SleepUntil(due);
    const auto now =
        duration_cast<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch());
    const Batch batch{made, std::min<uint64_t>(batch_rows, limit - made), now.count(), seeds.Next()};
    pump.Push({.producer = "datagen",
               .decode = [recipe, batch, pool = &pump.engine().pool()] { return recipe->Make(batch, *pool); },
               .locate = [end = made + batch.rows] { return storage::Pack(end); }},
              batch.rows * recipe->row_bytes);
    made += batch.rows;
    due = std::max(due + interval, std::chrono::steady_clock::now() - kMostArrears);
  }
}

std::shared_ptr<const Recipe> ReadRecipe(const ConnectorSpec& spec, engine::LayoutPtr layout) {
  constexpr int64_t kDefaultRowsPerSecond = 10'000;
  auto recipe = std::make_shared<Recipe>();
  recipe->layout = std::move(layout);
  recipe->row_bytes += recipe->layout->stride;
  recipe->rows_per_second =
      spec.options.Integer("rows-per-second", 1, kMostInteger).value_or(kDefaultRowsPerSecond);
  recipe->row_limit = spec.options.Integer("number-of-rows", 0, kMostInteger);
  for (size_t i = 0; i < spec.columns.size(); ++i) {
    const Generator& generator =
        recipe->generators.emplace_back(spec.columns[i], recipe->layout->fields[i], spec.options);
    recipe->row_bytes += generator.most_text_bytes();
    if (const std::optional<uint64_t> limit = generator.row_limit()) {
      recipe->row_limit = std::min(*limit, recipe->row_limit.value_or(UINT64_MAX));
    }
  }
  return recipe;
}

class DatagenConnector final : public BasicConnector {
 public:
  explicit DatagenConnector(const ConnectorSpec& spec)
      : BasicConnector("datagen", engine::Layout::Native(spec.columns)),
        recipe_(ReadRecipe(spec, BasicConnector::layout())),
        errors_(ReadErrorPolicy(spec.options, engine::ErrorPolicy::kSkip)) {
    spec.options.Integer("scan.parallelism", 1, INT_MAX);  // Flink's; it changes no row.
  }

  bool bounded() const override { return recipe_->row_limit.has_value(); }
  engine::FeedConfig feed_config() const override { return {.errors = errors_}; }

  void CheckSource() const override {}
  std::unique_ptr<engine::Source> MakeSource(const std::string& from) const override {
    uint64_t made = 0;
    if (!from.empty()) storage::Unpack(from, made);
    return MakeThreadSource([recipe = recipe_, made](Pump& pump) { Generate(recipe, made, pump); });
  }
  bool CanResumeSource() const override { return true; }

 private:
  const std::shared_ptr<const Recipe> recipe_;
  const engine::ErrorPolicy errors_;
};

}  // namespace

ConnectorPtr MakeDatagenConnector(const ConnectorSpec& spec) {
  return std::make_shared<DatagenConnector>(spec);
}

}  // namespace penstock::ingress
