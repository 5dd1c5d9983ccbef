import static support.Checks.*;

import java.lang.invoke.MethodHandles;
import java.util.function.Function;
import java.util.function.Supplier;

/** Results of every type, and exceptions, on their way up through frames that are thawed a few at a time. */
final class Unwinding {
  /** Each lap is eleven frames or more. */
  static final int LAPS = 50;

  enum End { RETURN, THROW, NULL_POINTER, DIVISION }

  final Function<Supplier<Object>, Object> relay;
  final End end;
  /** The lap whose handler takes what is thrown. */
  final int catcher;
  long trail;
  int[] absent;

  Unwinding(Function<Supplier<Object>, Object> relay, End end, int catcher) {
    this.relay = relay;
    this.end = end;
    this.catcher = catcher;
  }

  <T> T note(T value) {
    trail = trail * 31 + value.hashCode();
    return value;
  }

  Object bottom(int zero) {
    Crowd.pause();
    return switch (end) {
      case RETURN -> "bottom";
      case THROW -> throw new IllegalStateException();
      case NULL_POINTER -> absent[0];
      case DIVISION -> 1 / zero;
    };
  }

  Object asObject(int lap) {
    if (lap == 0) return bottom(lap);
    try {
      return lap % 5 == 0 ? relay.apply(() -> asLong(lap - 1)) : asLong(lap - 1);
    } catch (RuntimeException e) {
      if (lap != catcher) throw e;
      Crowd.pause();
      return e.getClass().getName();
    } finally {
      // Freezes again what has been thawed, with an exception in flight for some.
      if (lap == LAPS / 2) Crowd.pause();
      note(lap);
    }
  }

  long asLong(int lap) {
    return Double.doubleToLongBits(note(asDouble(lap))) ^ Long.MIN_VALUE;
  }

  double asDouble(int lap) {
    return note(asFloat(lap)) / 7.0 + lap;
  }

  float asFloat(int lap) {
    try {
      return note(asInt(lap)) / 3f;
    } catch (ClassCastException never) {
      return Float.NaN;
    }
  }

  int asInt(int lap) {
    return note(asShort(lap)) * 65_537;
  }

  short asShort(int lap) {
    return (short) (note(asChar(lap)) * 3);
  }

  char asChar(int lap) {
    return (char) (note(asByte(lap)) - lap);
  }

  byte asByte(int lap) {
    return (byte) (note(asBoolean(lap)) ? trail : -lap);
  }

  boolean asBoolean(int lap) {
    asVoid(lap);
    return (trail & 4) == 0;
  }

  void asVoid(int lap) {
    note(asArray(lap)[0]);
  }

  Object[] asArray(int lap) {
    return new Object[] {asObject(lap)};
  }

  static Object descend(Function<Supplier<Object>, Object> relay, int id, int laps) {
    Unwinding unwinding = new Unwinding(relay, End.values()[id % 4], id % (laps + 1));
    try {
      return unwinding.asObject(laps) + " by " + unwinding.trail;
    } catch (RuntimeException e) {
      return e.getClass().getName() + " by " + unwinding.trail;
    }
  }

  @SuppressWarnings("unchecked")
  static Function<Supplier<Object>, Object> freshRelay() throws ReflectiveOperationException {
    Class<?> copy = MethodHandles.lookup().defineHiddenClass(bytesOf("Relay"), true).lookupClass();
    return (Function<Supplier<Object>, Object>) copy.getConstructor().newInstance();
  }

  static int overflow(int depth) {
    if (depth == 600) Crowd.pause();
    return overflow(depth + 1) + 1;
  }

  static void check() throws InterruptedException {
    say("unwinding, cold", new Crowd(8, id -> descend(new Relay(), id, LAPS)).finish());
    Crowd.warmUp(Crowd.HOT / 5, id -> descend(new Relay(), id, 6));
    say("unwinding, mixed", new Crowd(104, id -> descend(freshRelay(), id, LAPS)).finish());
    say("overflow above frozen frames", new Crowd(2, id -> {
      try {
        return overflow(0);
      } catch (StackOverflowError e) {
        return Crowd.pauseFor(id);
      }
    }).finish());
  }
}
