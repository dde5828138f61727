openapi: 3.0.3
info: { title: Orders, version: "1" }
servers:
  - url: https://{region}.example.com/v1
    variables: { region: { default: eu } }
paths:
  /orders/{order-id}:
    parameters:
      - $ref: "#/components/parameters/OrderId"
    get:
      operationId: getOrder
      summary: Read an order from the café.
      parameters:
        - { name: "page[size]", in: query, schema: { type: integer, minimum: 0, exclusiveMinimum: true } }
        - { name: session, in: cookie, schema: { type: string } }
    put:
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Order" }
  /uploads:
    post:
      requestBody:
        content: { multipart/form-data: {} }
    delete:
      parameters:
        - $ref: other.yaml#/Id
    options: {}
components:
  parameters:
    OrderId: { name: order-id, in: path, required: true, schema: { type: string } }
  schemas:
    Order:
      type: object
      required: [id, note]
      properties:
        id: { type: string, readOnly: true }
        note: { type: string, nullable: true }
        parts: { type: array, items: { $ref: "#/components/schemas/Order" } }
