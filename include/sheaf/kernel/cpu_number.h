/* The CPU forms for one number type. cpu.h includes this once for each, with SHEAF_T_ the type,
 * SHEAF_F_(name) its functions' names, and SHEAF_REAL_ defined for float and double. */

SHEAF_INLINE SHEAF_T_ SHEAF_F_(load)(const SHEAF_T_ *place, int how) {
    SHEAF_T_ value;
    __atomic_load(place, &value, sheaf_order_(how & SHEAF_ACQUIRE));
    return value;
}

SHEAF_INLINE void SHEAF_F_(store)(SHEAF_T_ *place, SHEAF_T_ value, int how) {
    __atomic_store(place, &value, sheaf_order_(how & SHEAF_RELEASE));
}

SHEAF_INLINE SHEAF_T_ SHEAF_F_(exchange)(SHEAF_T_ *place, SHEAF_T_ value, int how) {
    SHEAF_T_ old;
    __atomic_exchange(place, &value, &old, sheaf_order_(how));
    return old;
}

SHEAF_INLINE bool SHEAF_F_(compare_swap)(SHEAF_T_ *place, SHEAF_T_ *expected, SHEAF_T_ value,
                                         int how) {
    return __atomic_compare_exchange(place, expected, &value, false, sheaf_order_(how),
                                     sheaf_order_(how & SHEAF_ACQUIRE));
}

SHEAF_INLINE SHEAF_T_ SHEAF_F_(update)(SHEAF_T_ *place, SHEAF_T_ (*change)(SHEAF_T_, SHEAF_T_),
                                       SHEAF_T_ argument, int how) {
    SHEAF_T_ old = SHEAF_F_(load)(place, how);
    for (;;) {
        const SHEAF_T_ changed = change(old, argument);
        /* The bits are what is compared. */
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison, cert-exp42-c, cert-flp37-c)
        if (memcmp(&changed, &old, sizeof old) == 0 && !(how & SHEAF_RELEASE))
            return old;
        if (SHEAF_F_(compare_swap)(place, &old, changed, how))
            return old;
    }
}

#ifdef SHEAF_REAL_
SHEAF_INLINE SHEAF_T_ SHEAF_F_(plus)(SHEAF_T_ a, SHEAF_T_ b) {
    return a + b;
}
#endif

SHEAF_INLINE SHEAF_T_ SHEAF_F_(add)(SHEAF_T_ *place, SHEAF_T_ value, int how) {
#ifdef SHEAF_REAL_
    return SHEAF_F_(update)(place, SHEAF_F_(plus), value, how);
#else
    return __atomic_fetch_add(place, value, sheaf_order_(how));
#endif
}

/* Whether `a` strictly wins a min, or a max if `greatest`. */
SHEAF_INLINE bool SHEAF_F_(beats)(SHEAF_T_ a, SHEAF_T_ b, bool greatest) {
#ifdef SHEAF_REAL_
    if (isnan(a) || isnan(b))
        return !isnan(a);
    if (a == b)
        return greatest ? !signbit(a) && signbit(b) : signbit(a) && !signbit(b);
#endif
    return greatest ? a > b : a < b;
}

SHEAF_INLINE SHEAF_T_ SHEAF_F_(lesser)(SHEAF_T_ old, SHEAF_T_ value) {
    return SHEAF_F_(beats)(value, old, false) ? value : old;
}

SHEAF_INLINE SHEAF_T_ SHEAF_F_(greater)(SHEAF_T_ old, SHEAF_T_ value) {
    return SHEAF_F_(beats)(value, old, true) ? value : old;
}

SHEAF_INLINE SHEAF_T_ SHEAF_F_(min)(SHEAF_T_ *place, SHEAF_T_ value, int how) {
    return SHEAF_F_(update)(place, SHEAF_F_(lesser), value, how);
}

SHEAF_INLINE SHEAF_T_ SHEAF_F_(max)(SHEAF_T_ *place, SHEAF_T_ value, int how) {
    return SHEAF_F_(update)(place, SHEAF_F_(greater), value, how);
}

SHEAF_INLINE SHEAF_T_ SHEAF_F_(scan)(SHEAF_T_ value, SHEAF_T_ *total) {
    *total = value;
    return 0;
}

SHEAF_INLINE void SHEAF_F_(arg)(uint64_t *best, const SHEAF_T_ *values, uint64_t index,
                                bool greatest) {
    if (index == SHEAF_NO_INDEX)
        return;
    uint64_t held = __atomic_load_n(best, __ATOMIC_RELAXED);
    while (held == SHEAF_NO_INDEX || SHEAF_F_(beats)(values[index], values[held], greatest) ||
           (index < held && !SHEAF_F_(beats)(values[held], values[index], greatest)))
        if (__atomic_compare_exchange_n(best, &held, index, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return;
}

#undef SHEAF_T_
#undef SHEAF_F_
#undef SHEAF_REAL_
