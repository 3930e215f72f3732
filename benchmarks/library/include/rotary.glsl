vec2 rotation(uint position, uint pair, uint pairs, float base, float stretch) {
    const float angle = float(position) * pow(base, -float(pair) / float(pairs));
    const float ramp = clamp((float(pair) - 0.25 * float(pairs)) / (0.5 * float(pairs)), 0.0, 1.0);
    const float blended = mix(angle, angle / stretch, ramp);
    return vec2(cos(blended), sin(blended)) * (1.0 + 0.1 * log(stretch));
}
