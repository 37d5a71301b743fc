package dev.dlock;

/** How far a report that work is done has got. Once it is RECORDED or STORED, the work will not run again. */
public enum Receipt {
    /** The lock has the key, and the hold has ended. */
    RECORDED,
    /** The claim has the report, and no operator answered in time. The key is recorded before the lock passes on. */
    STORED,
    /** Nothing was reported. The hold was handed over, and whoever has it now reports. */
    HANDED_OVER
}
