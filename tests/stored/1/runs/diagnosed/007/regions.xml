<?xml version='1.0' encoding='utf-8'?>
<ASAP_Annotations>
  <Annotations>
    <Annotation Name="Annotation 0" Type="Polygon" PartOfGroup="invasive" Color="#FF0000">
      <Coordinates>
        <Coordinate Order="0" X="0.0" Y="160.0" />
        <Coordinate Order="1" X="200.0" Y="160.0" />
        <Coordinate Order="2" X="200.0" Y="0.0" />
        <Coordinate Order="3" X="0.0" Y="0.0" />
      </Coordinates>
    </Annotation>
  </Annotations>
  <AnnotationGroups>
    <Group Name="invasive" PartOfGroup="None" Color="#FF0000">
      <Attributes />
    </Group>
  </AnnotationGroups>
</ASAP_Annotations>