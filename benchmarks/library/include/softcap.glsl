float softcap(float score, float cap) { return cap == 0.0 ? score : cap * tanh(score / cap); }
