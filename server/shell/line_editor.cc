#include "server/shell/line_editor.h"

#include <fcntl.h>
#include <histedit.h>
#include <langinfo.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "engine/base/descriptor.h"
#include "engine/base/utf8.h"
#include "engine/base/value_text.h"
#include "server/results/text_table.h"

// NOLINTBEGIN(concurrency-mt-unsafe): the shell has one thread.
namespace penstock::server {

class StatementHistory {
 public:
  StatementHistory() {
    constexpr int kMostEntries = 2000;
    history(get(), &event_, H_SETSIZE, kMostEntries);
    history(get(), &event_, H_SETUNIQUE, 1);
  }

  History* get() const { return history_.get(); }
  void Load(const std::filesystem::path& file) { history(get(), &event_, H_LOAD, file.c_str()); }
  void Save(const std::filesystem::path& file) { history(get(), &event_, H_SAVE, file.c_str()); }
  void Enter(const std::string& entry) { history(get(), &event_, H_ENTER, entry.c_str()); }

 private:
  const std::unique_ptr<History, void (*)(History*)> history_{history_init(), history_end};
  HistEvent event_{};
};

namespace {

// Empty if there is no home for it.
std::filesystem::path HistoryFile() {
  const char* const state = std::getenv("XDG_STATE_HOME");
  if (state != nullptr && *state == '/') return std::filesystem::path(state) / "penstock/history";
  const char* const home = std::getenv("HOME");
  return home != nullptr && *home == '/' ? std::filesystem::path(home) / ".local/state/penstock/history" : "";
}

// SQL is UTF-8, whatever the locale says, and libedit would drop what that cannot spell.
void UseUtf8() {
  std::setlocale(LC_CTYPE, "");
  if (std::string_view(::nl_langinfo(CODESET)) != "UTF-8") std::setlocale(LC_CTYPE, "C.UTF-8");
}

void ListChoices(const std::vector<std::string>& choices) {
  constexpr size_t kMostListed = 200;
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) size.ws_col = 80;
  const size_t count = std::min(choices.size(), kMostListed);
  size_t width = 0;
  for (size_t i = 0; i < count; ++i) width = std::max(width, TerminalWidth(Printable(choices[i])) + 2);
  const size_t across = std::max<size_t>(size.ws_col / std::max<size_t>(width, 1), 1);
  std::string text = "\n";
  for (size_t i = 0; i < count; ++i) {
    const std::string choice = Printable(choices[i]);
    const bool ends_row = (i + 1) % across == 0 || i + 1 == count;
    text += choice + (ends_row ? "\n" : std::string(width - TerminalWidth(choice), ' '));
  }
  if (count < choices.size()) text += "and " + std::to_string(choices.size() - count) + " more\n";
  std::fputs(text.c_str(), stderr);
}

std::string_view CommonStart(const std::vector<std::string>& sorted) {
  const std::string_view first = sorted.front();
  size_t length = static_cast<size_t>(std::ranges::mismatch(first, sorted.back()).in1 - first.begin());
  while (length != 0 && length < first.size() && Utf8SequenceLength(first.substr(length)) == 0) --length;
  return first.substr(0, length);
}

}  // namespace

struct LineEditor::State {
  static State& Of(EditLine* editor) {
    void* state = nullptr;
    el_get(editor, EL_CLIENTDATA, &state);
    return *static_cast<State*>(state);
  }

  static char* Prompt(EditLine* editor) { return Of(editor).prompt.data(); }

  static unsigned char OnTab(EditLine* editor, int /*key*/) {
    const LineInfo* const line = el_line(editor);
    const std::string before(line->buffer, line->cursor);
    const std::string after(line->cursor, line->lastchar);
    // One that indents, or lines up a column of a pasted script, asks for nothing.
    int waiting_bytes = 0;
    ::ioctl(STDIN_FILENO, FIONREAD, &waiting_bytes);
    if (Trimmed(before).empty() || waiting_bytes > kMostTypedAheadBytes)
      return el_insertstr(editor, "\t") == 0 ? CC_REFRESH : CC_ERROR;

    const auto [replaced_bytes, choices] = Of(editor).complete(before, after);
    if (choices.empty()) return CC_REFRESH_BEEP;
    const std::string common(CommonStart(choices));
    if (choices.size() > 1 && common.size() <= replaced_bytes) {
      ListChoices(choices);
      return CC_REDISPLAY;
    }
    const size_t replaced = std::min(replaced_bytes, before.size());
    el_deletestr(editor,
                 static_cast<int>(CodePointCount(std::string_view(before).substr(before.size() - replaced))));
    el_insertstr(editor, common.c_str());
    return CC_REFRESH;
  }

  static constexpr int kMostTypedAheadBytes = 2;

  Complete complete;
  std::string prompt;
  const std::filesystem::path history_file = HistoryFile();
  StatementHistory history;
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor{nullptr, el_end};
};

LineEditor::LineEditor(Complete complete) : state_(std::make_unique<State>()) {
  UseUtf8();
  state_->complete = std::move(complete);
  state_->history.Load(state_->history_file);
  state_->editor.reset(el_init("penstock", stdin, stderr, stderr));
  EditLine* const editor = state_->editor.get();
  if (editor == nullptr) throw std::bad_alloc();
  el_set(editor, EL_CLIENTDATA, state_.get());
  el_set(editor, EL_PROMPT, State::Prompt);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_SIGNAL, 1);
  el_set(editor, EL_HIST, history, state_->history.get());
  el_set(editor, EL_ADDFN, "penstock-complete", "Complete a word of SQL", State::OnTab);
  // Besides Tab, those keys of readline's that fingers know and libedit lacks.
  for (const auto& [key, action] :
       {std::pair("^I", "penstock-complete"), std::pair("^R", "em-inc-search-prev"),
        std::pair("^W", "ed-delete-prev-word"), std::pair("\\e[3~", "ed-delete-next-char"),
        std::pair("\\e[1~", "ed-move-to-beg"), std::pair("\\e[4~", "ed-move-to-end"),
        std::pair("\\e[1;5C", "em-next-word"), std::pair("\\e[1;5D", "ed-prev-word")})
    el_set(editor, EL_BIND, key, action, nullptr);
  el_source(editor, nullptr);
}

LineEditor::~LineEditor() = default;

std::optional<std::string> LineEditor::Read(const std::string& prompt) {
  state_->prompt = prompt;
  int count = 0;
  const char* const text = el_gets(state_->editor.get(), &count);
  if (text == nullptr || count <= 0) return std::nullopt;
  std::string line = text;
  if (line.ends_with('\n')) line.pop_back();
  return line;
}

void LineEditor::Remember(const std::string& entry, bool may_save) {
  state_->history.Enter(entry);
  const std::filesystem::path& path = state_->history_file;
  if (!may_save || path.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  // Other shells add to it too.
  const Descriptor lock(::open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!lock || ::flock(lock.get(), LOCK_EX) != 0) return;
  StatementHistory saved;
  saved.Load(path);
  saved.Enter(entry);
  saved.Save(path);
}

}  // namespace penstock::server
// NOLINTEND(concurrency-mt-unsafe)
