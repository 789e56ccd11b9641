#include "core/text/tokenizer.h"

#include "core/text/normaliser.h"
#include "core/text/prefixes.h"
#include "core/text/splitter.h"
#include "core/text/unigram.h"

namespace actuon::text {
namespace {

/// The longest of `candidates` that `text` starts with, or null.
const AddedToken* match_added_token(const Tables& tables, std::span<const AddedToken> candidates,
                                    Text text) {
  const AddedToken* longest = nullptr;
  Prefixes prefixes(tables, candidates, text);
  while (const AddedToken* found = prefixes.next()) {
    longest = found;
  }
  return longest;
}

/// Each stage cuts its text into parts, and hands those that are not yet tokens to the next.
class Tokenizer {
 public:
  Tokenizer(const Tables& tables, const TokenizerMemory& memory, Buffer<std::uint32_t>& tokens)
      : tables_(tables),
        memory_(memory),
        tokens_(tokens),
        encoder_(tables, memory.symbols, memory.queue) {}

  bool encode(Text text) {
    return around_added_tokens(tables_.raw_tokens(), text, &Tokenizer::encode_raw);
  }

 private:
  using Stage = bool (Tokenizer::*)(Text);

  bool around_added_tokens(std::span<const AddedToken> added_tokens, Text text, Stage next) {
    for (std::size_t place = 0; place < text.size();) {
      const AddedToken* added = match_added_token(tables_, added_tokens, text.subspan(place));
      if (added == nullptr) {
        ++place;
        continue;
      }
      if (!(this->*next)(text.first(place))) {
        return false;
      }
      tokens_.push(added->token);
      text = text.subspan(place + added->content.count);
      place = 0;
    }
    return (this->*next)(text);
  }

  bool encode_raw(Text text) {
    const std::optional<Text> normalised =
        normalise(tables_, text, memory_.composed, memory_.normalised);
    return normalised.has_value() && around_added_tokens(tables_.normalised_tokens(), *normalised,
                                                         &Tokenizer::encode_normalised);
  }

  bool encode_normalised(Text text) { return encode_words(tables_.splitters(), text); }

  bool encode_words(std::span<const Splitter> splitters, Text text) {
    if (splitters.empty()) {
      return encode_word(text);
    }
    while (!text.empty()) {
      const Word word = first_word(tables_, splitters.front(), text);
      if (splitters.front() == Splitter::Metaspace) {
        if (!encode_marked(text.first(word.size))) {
          return false;
        }
      } else if (word.kept && !encode_words(splitters.subspan(1), text.first(word.size))) {
        return false;
      }
      text = text.subspan(word.size);
    }
    return true;
  }

  /// Normalising has no more use for the memory in which it composes.
  bool encode_marked(Text word) {
    Buffer<char32_t> marked(memory_.composed);
    marked.push(kWordMark);
    marked.append(word.subspan(marks_word(word.front()) ? 1 : 0));
    return !marked.overflowed() && encode_word(marked.kept());
  }

  bool encode_word(Text word) {
    return tables_.pieces().empty() ? encoder_.encode(word, tokens_)
                                    : encode_unigram(tables_, word, memory_.queue, tokens_);
  }

  const Tables& tables_;
  const TokenizerMemory& memory_;
  Buffer<std::uint32_t>& tokens_;
  BytePairEncoder encoder_;
};

}  // namespace

bool tokenize(const Tables& tables, Text text, const TokenizerMemory& memory,
              Buffer<std::uint32_t>& tokens) {
  tokens.append(tables.leading_tokens());
  if (!Tokenizer(tables, memory, tokens).encode(text)) {
    return false;
  }
  tokens.append(tables.trailing_tokens());
  return true;
}

}  // namespace actuon::text
