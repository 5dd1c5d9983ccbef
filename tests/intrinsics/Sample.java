/** An object with a field of each type. */
class Sample implements Cloneable {
  boolean booleanField;
  byte byteField;
  char charField;
  short shortField;
  int intField;
  long longField;
  float floatField;
  double doubleField;
  Object referenceField;

  Sample(Inputs in) {
    booleanField = in.oneIn(2);
    byteField = (byte) in.anyLong();
    charField = (char) in.anyLong();
    shortField = (short) in.anyLong();
    intField = in.anyInt();
    longField = in.anyLong();
    floatField = in.below(1000) / 7f;
    doubleField = in.below(1000) / 7.0;
    referenceField = in.pick("one", "two", null);
  }

  Object[] fields() {
    return new Object[] {
      booleanField, byteField, charField, shortField, intField, longField, floatField, doubleField, referenceField
    };
  }
}
