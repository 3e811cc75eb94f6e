package io.delayqueue;

/** What a cancel achieved. Only {@link #CANCELLED} means that the item never arrives. */
public enum CancelOutcome {
    /** What was pending never reached the sink, and never will. */
    CANCELLED,
    /** It may have been sent, and no further send starts. */
    STOPPED,
    /** It has ended, or never existed. */
    NOT_FOUND,
    /** It is one of spec.schedules, and stays. */
    DECLARED;

    static CancelOutcome in(Fields reply) {
        return Wire.constant(CancelOutcome.class, reply.text("outcome").orElseThrow());
    }
}
