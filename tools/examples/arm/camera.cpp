#include "tools/examples/arm/camera.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace actuon::examples {
namespace {

using Colour = std::array<std::uint8_t, kImageChannels>;

constexpr Colour kTableColour = {200, 196, 184};
constexpr Colour kArmColour = {60, 90, 170};
constexpr Colour kTargetColour = {230, 30, 30};

constexpr float kPixelsPerMetre = 100;
constexpr float kShoulderColumn = 12;
constexpr float kShoulderRow = kImageHeight / 2.0F;
constexpr float kLinkRadius = 1.2F;  // Pixels.
constexpr float kTargetRadius = kTolerance * kPixelsPerMetre;

/// A position in the image, where the centre of the first pixel is (0.5, 0.5).
struct Pixel {
  float column;
  float row;
};

Pixel project(Point point) {
  return {kShoulderColumn + point.x * kPixelsPerMetre, kShoulderRow - point.y * kPixelsPerMetre};
}

float distance_to_segment(Pixel pixel, Pixel from, Pixel to) {
  const Pixel segment = {to.column - from.column, to.row - from.row};
  const Pixel offset = {pixel.column - from.column, pixel.row - from.row};
  const float length_squared = segment.column * segment.column + segment.row * segment.row;
  const float projection = offset.column * segment.column + offset.row * segment.row;
  const float along = length_squared > 0 ? std::clamp(projection / length_squared, 0.0F, 1.0F) : 0;
  const Pixel gap = {offset.column - along * segment.column, offset.row - along * segment.row};
  return std::sqrt(gap.column * gap.column + gap.row * gap.row);
}

/// Paints everything within `radius` pixels of a segment, clipped to the image.
void draw_capsule(Pixel from, Pixel to, float radius, const Colour& colour,
                  std::span<std::uint8_t, kImageBytes> image) {
  const auto clip = [](float position, int size) {
    return std::clamp(static_cast<int>(position), 0, size);
  };
  const float margin = radius + 1;
  const int left = clip(std::min(from.column, to.column) - margin, kImageWidth);
  const int right = clip(std::max(from.column, to.column) + margin, kImageWidth);
  const int top = clip(std::min(from.row, to.row) - margin, kImageHeight);
  const int bottom = clip(std::max(from.row, to.row) + margin, kImageHeight);

  for (int row = top; row < bottom; ++row) {
    for (int column = left; column < right; ++column) {
      const float distance = distance_to_segment({column + 0.5F, row + 0.5F}, from, to);
      const float coverage = std::min(radius + 0.5F - distance, 1.0F);
      if (coverage <= 0) {
        continue;
      }
      for (int channel = 0; channel < kImageChannels; ++channel) {
        std::uint8_t& value = image[(row * kImageWidth + column) * kImageChannels + channel];
        value = std::lround(value + coverage * (colour[channel] - value));
      }
    }
  }
}

}  // namespace

void render(const Joints& joints, Point target, std::span<std::uint8_t, kImageBytes> image) {
  for (auto pixel = image.begin(); pixel != image.end(); pixel += kImageChannels) {
    std::copy(kTableColour.begin(), kTableColour.end(), pixel);
  }
  const auto points = forward_kinematics(joints);
  for (int link = 0; link < kJointCount; ++link) {
    draw_capsule(project(points[link]), project(points[link + 1]), kLinkRadius, kArmColour, image);
  }
  draw_capsule(project(target), project(target), kTargetRadius, kTargetColour, image);
}

}  // namespace actuon::examples
