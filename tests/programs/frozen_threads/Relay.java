import java.util.function.Function;
import java.util.function.Supplier;

/** Passes a call on. A fresh copy of the class stays interpreted among compiled callers and callees. */
public class Relay implements Function<Supplier<Object>, Object> {
  @Override
  public Object apply(Supplier<Object> next) {
    long[] kept = {Long.MIN_VALUE};
    try {
      return next.get();
    } finally {
      if (kept[0] != Long.MIN_VALUE) throw new AssertionError("a local has changed");
    }
  }
}
